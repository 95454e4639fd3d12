"""Rows in any files and any order, regrouped on disk into shards of whole sessions."""
