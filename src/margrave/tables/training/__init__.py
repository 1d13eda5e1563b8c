"""The steps of a fit. `in_memory.train` runs them in order."""
