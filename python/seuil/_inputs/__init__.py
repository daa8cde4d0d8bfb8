"""Validating arguments, and reading columns from any container without copying them."""
