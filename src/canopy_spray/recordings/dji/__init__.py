"""DJI photos and video, placed by their telemetry."""
