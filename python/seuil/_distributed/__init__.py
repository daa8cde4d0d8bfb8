"""The algorithms behind `seuil.dask` and `seuil.spark`."""
