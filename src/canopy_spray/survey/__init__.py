"""Recorded flights to tree maps and prescriptions."""
