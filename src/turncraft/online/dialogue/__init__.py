"""Belief tracking over a table of items, for simulated dialogues and for a deployed bot."""
