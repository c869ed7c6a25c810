"""A survey's tables, prescription files and report."""
