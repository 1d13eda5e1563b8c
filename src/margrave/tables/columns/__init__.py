"""From a frame of raw columns to a matrix of features."""
