"""Labelling frames in the browser."""
