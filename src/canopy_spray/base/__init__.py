"""Errors, array types, parameter declarations, resizing and safe output files."""
