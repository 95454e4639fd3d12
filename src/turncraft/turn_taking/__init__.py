"""Whether, how often and when a tutor should speak (Mitchell, Boyer and Lester 2013)."""
