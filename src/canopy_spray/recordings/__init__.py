"""Bags, DJI flights, video and image files."""
