"""Renders a run's artifacts as one HTML page, with figure and table files. Computes no result."""
