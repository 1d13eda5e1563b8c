"""Fitted models as plain arrays. Nothing here imports scikit-learn, and linear models need no Numba."""
