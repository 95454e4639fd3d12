"""Converts a shard of events to task actions, distances, steps and ticks."""
