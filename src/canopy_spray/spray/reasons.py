"""Every reason for which flow is held at zero."""

from enum import Enum, unique

from canopy_spray.canopy.cells import Doubt


@unique
class Reason(Enum):
    """Logs and topics carry the name. The value says what it means, and what to do about it."""

    disarmed = "The sprayer is not armed. Call spray/arm, or move the switch from off to on."
    stopped = "Someone called spray/stop or switched off. Arm again to carry on."
    shutdown = "The controller is shutting down."
    switch_lost = "The switch is silent or reads nonsense. Mend it, then switch off and on."
    failsafe = "The autopilot entered a failsafe. Arm again once it has cleared."
    autopilot_silent = "The autopilot's state does not arrive. Check its driver and link."
    mode_not_allowed = "The autopilot is in a mode that autopilot.modes does not list."
    inhibited = "One of inhibit.topics is true. The diagnostics name it."
    inhibit_silent = "One of inhibit.topics is silent. Check its sensor and driver."
    no_flow = "The meter finds no flow through open valves. Check the tank and pump, and arm again."
    nozzle_blocked = "The meter finds almost no flow at this nozzle. Clear it, and arm again."
    leak = "The meter finds far more flow than was commanded. Mend the leak, and arm again."
    clock_stopped = "ROS time is standing still. Under simulated time, publish /clock."
    clock_jump = "ROS time jumped. Let the clock synchronise before starting."
    stale_odometry = "Odometry is missing or old. Check its topic and rate."
    odometry_invalid = "Odometry holds NaN or an impossible value."
    odometry_future = "Odometry is stamped in the future. Synchronise the clocks."
    odometry_out_of_order = "Odometry stamps ran backwards. Check for a second publisher."
    odometry_jump = "The position or heading jumped, so the canopy map was cleared."
    odometry_slip = "The twist disagrees with the positions. It must be in m/s, in base_link."
    fix_jump = "The GNSS position jumped against odometry, and has not settled yet."
    height_unknown = "The height sensor has not seen the ground for too long."
    no_fix = "The GNSS position is missing, old or invalid."
    poor_fix = "The GNSS error is over limits.max_fix_error_m, or the receiver has no fix."
    too_high = "The vehicle is above limits.max_height_m."
    too_low = "The vehicle is below limits.min_height_m."
    tilted = "The vehicle leans by more than limits.max_tilt_deg."
    too_fast = "The speed is over limits.max_speed_m_s."
    too_slow = "The speed is under limits.min_speed_m_s."
    moving_sideways = "The vehicle moves along its boom, which cannot dose. Face the way it goes."
    reversing = "The vehicle is moving backwards, or this nozzle is, on the inside of a turn."
    tank_empty = "By the count of litres, the tank is empty. Refill it and say so."
    stale_camera = "A camera's cells are missing or old. Check the camera and its node."
    camera_invalid = "A cells message was malformed, or in cells of another size."
    camera_future = "Frames are stamped in the future. Synchronise the clocks."
    camera_out_of_order = "Frame stamps ran backwards. Check for a second publisher."
    camera_dark = "The picture is too dark to judge. Check the lens cap and exposure."
    camera_glare = "The picture is washed out. Shade the lens or lower the exposure."
    camera_blurred = "The picture is blurred. Clean the lens, focus, or shorten the exposure."
    camera_unfamiliar = "The scene is unlike the teaching frames. Teach again with new frames."
    camera_fouled = "The lens, or a part of it, is covered or misted. Clean it."
    camera_finds_nothing = "The model finds no canopy where there seems to be some. Teach it again."
    camera_finds_everything = "The model takes everything for canopy. Teach it again."
    camera_frozen = "The picture does not change while the vehicle moves. Restart the camera."
    camera_unreadable = "The frames cannot be decoded. The camera node's log says why."
    camera_uncalibrated = "No usable CameraInfo arrives. Publish it, or set camera.size_px."
    camera_no_pose = "There is no odometry for the frames' stamps. Check both clocks."
    camera_no_view = "The camera does not see the canopy plane. Check its height and angles."
    camera_stale_gimbal = "The gimbal's angles are missing or old."
    camera_gimbal_yaw = "The gimbal's yaw disagrees with the heading. Recentre the gimbal."
    camera_stale_depth = "Depth images are missing or old."
    camera_misaligned = "The picture does not move as the config says. Check the mount; calibrate."
    camera_out_of_reach = "Canopy has been seen only beyond canopy.reach_m. Check the row distance."
    no_spray_zone = "Spray would land outside the field or in a buffer."
    facing_unknown = (
        "One antenna cannot tell left from right yet, near a zone. Drive 30 m forwards."
    )
    not_prescribed = "The prescription has no rate here. Check that it is this block's."
    already_sprayed = "An earlier pass of this job covered this spot."
    unseen = "No camera has seen this spot. If that is common, look further ahead or slow down."

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of_doubt(cls, doubt: Doubt) -> "Reason":
        return cls[f"camera_{doubt.name}"]


class ArmingError(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(f"{reason}: {reason.value}")
        self.reason = reason


# Holds that are part of normal work, and no fault.
ROUTINE = {
    Reason.disarmed,
    Reason.too_slow,
    Reason.no_spray_zone,
    Reason.already_sprayed,
    Reason.not_prescribed,
}
