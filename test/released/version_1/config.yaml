/**/aerial_canopy:
  ros__parameters:
    model: model.npz
    camera:
      position_m: [0.4, 0.0, -0.1]
      rpy_deg: [0.0, 60.0, 0.0]
    canopy: {height_m: 1.9, crown_width_m: 3.0}
/**/spray_control:
  ros__parameters:
    dose: {model: canopy_area, litres_per_ha: 150.0}
    nozzles:
      names: [n0, n1, n2, n3, n4, n5]
      x_m: [-0.3, -0.3, -0.3, -0.3, -0.3, -0.3]
      y_m: [1.5, 0.9, 0.3, -0.3, -0.9, -1.5]
      z_m: [-0.3, -0.3, -0.3, -0.3, -0.3, -0.3]
      aim: [down, down, down, down, down, down]
      width_m: 0.6
      max_flow_l_min: 2.4
    valve: {open_lag_s: 0.35, close_lag_s: 0.3}
    limits: {max_height_m: 10.0, max_speed_m_s: 5.0}
