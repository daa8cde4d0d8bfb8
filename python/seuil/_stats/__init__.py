"""Intervals and tests that need the rows."""
