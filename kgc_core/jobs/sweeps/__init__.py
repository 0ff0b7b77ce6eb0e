"""Grids and searches of ordinary runs, on this computer or on a Dask cluster."""
