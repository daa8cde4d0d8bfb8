"""Helpers that do not depend on the domain: formatting, files, records and messages."""
