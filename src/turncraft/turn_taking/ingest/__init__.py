"""Read a corpus in any input format into the same events and sessions tables."""
