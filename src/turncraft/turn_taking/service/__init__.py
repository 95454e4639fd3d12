"""Live tutors whose state is in a database, for `turncraft serve`, `export` and `decide`."""
