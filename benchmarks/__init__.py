"""Margrave against the fastest other libraries, at equal accuracy."""
