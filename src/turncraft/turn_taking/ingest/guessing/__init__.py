"""Guess the config of a corpus from its files, for `turncraft init`."""
