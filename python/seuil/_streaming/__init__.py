"""Sweeps that are built from batches or shards."""
