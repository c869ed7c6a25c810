"""Labelled frames to a model file."""
