"""The algorithm grid: online learners, their environments, and their paired comparison."""
