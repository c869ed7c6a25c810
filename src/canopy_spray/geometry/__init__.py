"""Cameras, poses, rotations, geodesy, and zones in metres."""
