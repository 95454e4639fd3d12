"""Alembic migrations of the schema in `tables`. A released revision is never edited."""
