"""Simulated tutoring with a known ground truth. It contains no data about real students."""
