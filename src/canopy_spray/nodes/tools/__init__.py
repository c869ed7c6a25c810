"""The commands that join a ROS graph, but are none of its lasting nodes."""
