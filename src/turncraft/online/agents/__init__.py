"""The built-in learners and baselines, and their shared components."""
