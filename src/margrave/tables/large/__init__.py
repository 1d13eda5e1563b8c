"""Fitting on files that do not fit in memory, on this machine or on a Dask cluster."""
