"""The parameters of `vehicle_odometry`."""

from dataclasses import dataclass

from canopy_spray.base.parameters import REQUIRED, group, parameter

PREFIXES = {"dji": "/wrapper/psdk_ros2", "mavros": "/mavros", "gnss": "gnss"}


@dataclass(frozen=True, kw_only=True)
class HeightSettings:
    on_ground: bool = parameter(
        False, "The height is always zero. True by default where all cameras look sideways."
    )
    crown_step_m: float = parameter(
        0.6, "A return this far above the known ground is a crown.", "m", within=(0.1, 5)
    )
    max_blind_m: float = parameter(
        60.0, "How far to go on altitude alone, with no ground in sight.", "m", within=(1, 2000)
    )
    timeout_s: float = parameter(
        0.5, "A height sensor this silent has failed.", "s", within=(0.1, 5)
    )


@dataclass(frozen=True, kw_only=True)
class VehicleTopics:
    prefix: str | None = parameter(
        None, "Of the vehicle's topics; by default `/wrapper/psdk_ros2`, `/mavros` or `gnss`."
    )
    range: str | None = parameter(
        None, "`mavros`: a downward Range. By default the autopilot's, once heard."
    )
    receiver: str | None = parameter(None, "`gnss`: its NavSatFix; by default `gnss/fix`.")
    heading: str = parameter(
        "", "`gnss`: a QuaternionStamped, with yaw anticlockwise from east. It sees reversing."
    )
    imu: str = parameter(
        "", "`gnss`: an Imu with an orientation, for roll and pitch. Without it both are zero."
    )
    odom: str = parameter("odom", "Where the pose is published.")
    fix: str = parameter("fix", "Where the GNSS position is published.")


@dataclass(frozen=True, kw_only=True)
class VehicleSettings:
    preset: str = parameter(REQUIRED, "The kind of vehicle.", choices=tuple(PREFIXES))
    antenna_m: tuple[float, ...] = parameter(
        (0.0, 0.0, 0.0), "`gnss`: the antenna from `base_link`.", "m", length=3, within=(-15, 15)
    )
    imu_rpy_deg: tuple[float, ...] = parameter(
        (0.0, 0.0, 0.0),
        "`gnss`: roll, pitch and yaw of the IMU's axes from `base_link`; roll 180 is upside down.",
        "°",
        length=3,
        within=(-360, 360),
    )
    fix_error_m: float = parameter(
        1.0,
        "`dji`: one standard deviation of its position, which it does not state; 0.05 with RTK.",
        "m",
        within=(0.01, 10),
    )
    height: HeightSettings = group(HeightSettings)
    topics: VehicleTopics = group(VehicleTopics)

    def topic(self, name: str) -> str:
        prefix = PREFIXES[self.preset] if self.topics.prefix is None else self.topics.prefix
        return f"{prefix.rstrip('/')}/{name}"
