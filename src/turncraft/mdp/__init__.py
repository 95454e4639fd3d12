"""Finite Markov decision processes: model, solver, policy evaluation and sampling."""
