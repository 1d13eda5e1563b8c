"""From typed columns to a matrix of features."""
