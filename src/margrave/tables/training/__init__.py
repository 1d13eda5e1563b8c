"""The steps of a fit. `pipeline.train` runs them in order."""
