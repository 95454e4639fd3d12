"""The procedure of Mitchell, Boyer and Lester (2013): feature selection and cross-validation."""
