"""The command line, and its reader of prediction files."""
