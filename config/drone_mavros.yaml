# A spray drone on ArduPilot or PX4, through MAVROS. Copy this file and measure your own values:
# docs/setup.md says how, and docs/parameters.md lists every key.
# Positions are forward, left and up from base_link. Paths are relative to this file.

/**/vehicle_odometry:
  ros__parameters:
    preset: mavros                      # on PX4, give MAVROS drivers/mavros_px4_plugins.yaml

/**/aerial_canopy:
  ros__parameters:
    # model: orchard.npz                # from canopy-spray teach
    camera:
      position_m: [0.3, 0.0, -0.1]
      rpy_deg: [0.0, 55.0, 0.0]         # tilted forward from straight down, which is 90
    canopy:
      height_m: 2.0                     # a first guess: half the height of the trees
      crown_width_m: 3.0

/**/spray_control:
  ros__parameters:
    dose:
      model: canopy_area                # per hectare of crown; docs/dose.md has the others
      litres_per_ha: 100.0
    nozzles:
      names: [left, left_inner, right_inner, right]
      x_m: -0.2
      y_m: [1.5, 0.5, -0.5, -1.5]
      z_m: -0.3
      aim: down
      width_m: 1.0
      max_flow_l_min: 2.4
    valve: {open_lag_s: 0.4, close_lag_s: 0.4}  # the droplets' fall included
    limits: {min_height_m: 4.0, max_height_m: 9.0, max_speed_m_s: 5.0}
    plan: {speed_m_s: 3.0, height_m: 6.0}
    job: {tank_l: 20.0}
    log: {folder: ~/canopy_spray_log}
    # zones: {boundary: field.geojson, no_spray: water.geojson, no_spray_buffer_m: 20.0}
    # switch: {topic: /mavros/rc/in, kind: rc_in, channel: 7}

# No valve moves until you add an output; read docs/valves.md first.
# /**/mavlink_valves:
#   ros__parameters:
#     link: udpin:127.0.0.1:14556
#     autopilot: ardupilot
#     outputs: [left, left_inner, right_inner, right]
#     channels: [9, 10, 11, 12]
