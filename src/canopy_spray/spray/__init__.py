"""Cells and motion to flow."""
