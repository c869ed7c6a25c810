"""A vehicle's own topics to `odom` and `fix`."""
