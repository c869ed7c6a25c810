# For MAVROS on PX4, in place of its own plugin list, which denies the distance sensor.
# docs/setup.md has the launch command.
/**:
  ros__parameters:
    plugin_denylist: [rangefinder, wheel_odometry, vibration, image_pub]
