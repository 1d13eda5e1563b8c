"""Losses, penalties, kernels and their certificates."""
