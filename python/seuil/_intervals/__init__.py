"""Intervals and guarantees that follow from counts alone. SciPy loads on first use."""
