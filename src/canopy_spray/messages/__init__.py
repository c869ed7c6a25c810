"""ROS messages to the core and back. It needs no ROS, so nodes and replay share it."""
