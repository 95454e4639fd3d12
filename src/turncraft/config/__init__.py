"""Typed settings: the one description of what a config may hold, with its defaults."""
