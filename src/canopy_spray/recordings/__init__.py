"""Bags, DJI photos and video, label files."""
