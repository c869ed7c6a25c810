# A DJI aircraft through psdk_ros2, with a sprayer of your own. Copy this file and measure your
# own values: docs/setup.md says how, and docs/parameters.md lists every key.
# Positions are forward, left and up from base_link. Paths are relative to this file.

/**/vehicle_odometry:
  ros__parameters:
    preset: dji                         # give psdk_ros2 drivers/psdk_ros2.yaml
    fix_error_m: 1.0                    # 0.05 with RTK

/**/aerial_canopy:
  ros__parameters:
    # model: orchard.npz                # from canopy-spray teach
    camera:
      position_m: [0.2, 0.0, -0.2]
      rpy_deg: [0.0, 55.0, 0.0]         # the gimbal's angles override these
      size_px: [1920, 1080]             # psdk_ros2 sends no CameraInfo
      fov_deg: 70.0                     # horizontal; focal_px from a calibration is better
      delay_s: 0.2                      # it stamps frames on receipt; calibrate measures it
    canopy:
      height_m: 2.0                     # a first guess: half the height of the trees
      crown_width_m: 3.0

/**/spray_control:
  ros__parameters:
    dose:
      model: canopy_area                # per hectare of crown; docs/dose.md has the others
      litres_per_ha: 100.0
    nozzles:
      names: [left, right]
      x_m: -0.2
      y_m: [0.6, -0.6]
      z_m: -0.3
      aim: down
      width_m: 1.2
      max_flow_l_min: 3.2
    valve: {open_lag_s: 0.4, close_lag_s: 0.4}  # the droplets' fall included
    limits: {min_height_m: 4.0, max_height_m: 9.0, max_speed_m_s: 4.0}
    plan: {speed_m_s: 3.0, height_m: 6.0}
    job: {tank_l: 2.0}
    log: {folder: ~/canopy_spray_log}
    # zones: {boundary: field.geojson, no_spray: water.geojson, no_spray_buffer_m: 20.0}

# psdk_ros2 has no pump output, so drive your own through ros2_control; read docs/valves.md first.
# /**/ros2_control_valves:
#   ros__parameters:
#     command_topic: /valves/commands
#     outputs: [left, right, keep_alive]
#     hardware_timeout_s: 0.25          # of the watchdog relay on keep_alive
