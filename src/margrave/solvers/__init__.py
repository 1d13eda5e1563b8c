"""One algorithm a file. Solvers see no labels and print nothing."""
