"""Solvers for linear models. `choice` picks among them."""
