"""Reading prediction files."""
