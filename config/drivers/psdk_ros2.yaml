# For psdk_ros2, in place of its own file, whose rates are too low and whose video is off:
#   ros2 launch psdk_wrapper wrapper.launch.py psdk_params_file_path:=THIS_FILE
# Fill in the five lines from your DJI developer account first.
/**:
  ros__parameters:
    app_name: ""
    app_id: ""
    app_key: ""
    app_license: ""
    developer_account: ""
    baudrate: "921600"
    num_of_initialization_retries: 3
    mandatory_modules:                  # false leaves a module out
      telemetry: true
      liveview: true
      flight_control: true
      camera: false
      gimbal: false
      hms: false
      perception: false
    data_frequency:                     # 1, 5, 10 or 50 Hz; what is left out runs at 1 Hz
      attitude: 50
      velocity: 50
      gps_fused_position: 10
      gps_data: 5                       # gps_signal_level
      control_information: 10           # height_above_ground
      gimbal_data: 50
      flight_status: 10                 # display_mode
      rc_channels_data: 10              # a switch
