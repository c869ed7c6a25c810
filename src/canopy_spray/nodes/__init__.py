"""rclpy adapters: convert, call the core, publish."""
