"""Mask, camera and pose to cells and crowns, in metres."""
