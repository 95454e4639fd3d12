"""The policy file and the live tutor that runs it. They load no array library."""
