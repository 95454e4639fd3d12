"""The error rates and power of each method, measured on simulated corpora with known effects."""
