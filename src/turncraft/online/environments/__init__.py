"""The grid's environments. Each defines a finite MDP for every episode of a run."""
