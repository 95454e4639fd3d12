"""Causal excursion effects in a table of randomised decisions."""
