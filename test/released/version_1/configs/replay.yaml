# For a bag with a downward camera, its CameraInfo and odometry, from a drone with no sprayer:
# it shows what this boom would have sprayed. A sprayer's own bag replays with its own file.

/**/aerial_canopy:
  ros__parameters:
    # model: orchard.npz                # from canopy-spray teach
    # topics: {image: /my_camera/image_raw, odom: /my_odom}
    camera: {position_m: [0.0, 0.0, 0.0], rpy_deg: [0.0, 90.0, 0.0]}
    canopy: {height_m: 2.0, crown_width_m: 4.0}

/**/spray_control:
  ros__parameters:
    dose: {model: canopy_area, litres_per_ha: 100.0}
    nozzles:
      names: [left, left_inner, right_inner, right]
      x_m: 0.0
      y_m: [1.5, 0.5, -0.5, -1.5]
      z_m: 0.0
      aim: down
      width_m: 1.0
      max_flow_l_min: 5.0
    valve: {open_lag_s: 0.2, close_lag_s: 0.2}
    limits: {max_height_m: 40.0, max_speed_m_s: 8.0}  # a camera drone flies higher than a sprayer
