"""`choose`, `measure`, `evaluate` and `cross_evaluate`, and the results that they return."""
