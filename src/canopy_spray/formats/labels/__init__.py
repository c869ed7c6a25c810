"""Labelled frames, as labelling tools export them."""
