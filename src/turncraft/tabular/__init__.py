"""Reads any table, and writes versioned Parquet and CSV atomically. Independent of both studies."""
