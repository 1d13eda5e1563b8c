"""What a fitted model relies on: overall, in its coefficients, and for each row."""
