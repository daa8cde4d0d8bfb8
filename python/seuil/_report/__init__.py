"""Formatting an evaluation as text, JSON, CSV and HTML. Nothing here computes a statistic."""
