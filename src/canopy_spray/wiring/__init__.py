"""Messages to the core and back. It needs no ROS, so live nodes and replay share it."""
