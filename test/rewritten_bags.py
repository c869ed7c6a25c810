"""A simulated job as other vehicles would have recorded it."""

from fractions import Fraction

import av
import numpy as np
import yaml
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from canopy_spray.geometry.rotations import to_quaternion
from canopy_spray.messages import reading
from canopy_spray.recordings.bags.messages import MESSAGES, message_type
from canopy_spray.recordings.bags.video_topics import VIDEO_TYPES
from canopy_spray.recordings.image_messages import decode_image
from canopy_spray.recordings.recording import open_recording

FRAMES = "/camera/image_raw/compressed"


OTHERS_TYPES = {
    "mavros_msgs/msg/State": "bool connected\nstring mode\nuint8 system_status",
    "psdk_interfaces/msg/DisplayMode": "uint8 display_mode",
    **VIDEO_TYPES,
}


def rewrite(bag, path, change):
    """A bag in which each message has become the (topic, message) pairs that `change` gives."""
    types, connections = get_typestore(Stores.EMPTY), {}
    types.register(get_typestore(Stores.ROS2_JAZZY).fielddefs)
    for name, text in OTHERS_TYPES.items():
        types.register(get_types_from_msg(text, name))
    with (
        open_recording(bag) as old,
        Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as new,
    ):
        for topic, received_ns, message in old.messages(old.topics):
            for name, one in change(topic, message):
                if isinstance(one, tuple):
                    one = types.types[one[0]](*one[1:])
                if name not in connections:
                    connections[name] = new.add_connection(name, one.__msgtype__, typestore=types)
                new.write(connections[name], received_ns, types.serialize_cdr(one, one.__msgtype__))
    return path


def configured(job, path, **changes):
    sections = yaml.safe_load(job.config.read_text())
    for name, values in changes.items():
        sections.setdefault(f"/**/{name}", {"ros__parameters": {}})["ros__parameters"] |= values
    path.write_text(yaml.safe_dump(sections))
    return ["--config", path, "--model", job.model]


def as_mavros(topic, message):
    if topic == "/fix":
        state = ("mavros_msgs/msg/State", True, "AUTO", 4)
        return [("/mavros/global_position/global", message), ("/mavros/state", state)]
    return [("/mavros/local_position/odom" if topic == "/odom" else topic, message)]


def as_dji(topic, message):
    found = {"main_camera_stream/compressed": message} if topic == FRAMES else {}
    if topic == "/gimbal":
        found = {"gimbal_angles": message}
    if topic == "/fix":
        found = {
            "gps_position_fused": message,
            "display_mode": ("psdk_interfaces/msg/DisplayMode", 6),
        }
    if topic == "/odom":
        pose, header = reading.read_pose(message), message.header
        attitude = message_type("geometry_msgs/msg/Quaternion")(*to_quaternion(pose.rotation))
        found = {
            "attitude": message_type("geometry_msgs/msg/QuaternionStamped")(header, attitude),
            "velocity_ground_fused": message_type("geometry_msgs/msg/Vector3Stamped")(
                header,
                message_type("geometry_msgs/msg/Vector3")(*pose.velocity_m_s),
            ),
            "height_above_ground": ("std_msgs/msg/Float32", pose.position_m[2]),
        }
    return [(f"/wrapper/psdk_ros2/{name}", one) for name, one in found.items()]


def as_gnss(topic, message):
    return [] if topic == "/odom" else [("/gnss/fix" if topic == "/fix" else topic, message)]


def link(header, parent, child, position_m, rotation):
    pose = (
        MESSAGES.geometry("Vector3", position_m),
        MESSAGES.geometry("Quaternion", to_quaternion(rotation)),
    )
    return message_type("geometry_msgs/msg/TransformStamped")(
        MESSAGES.header(header.stamp, parent),
        child,
        message_type("geometry_msgs/msg/Transform")(*pose),
    )


class AsVideo:
    """Frames through a real encoder. The packets numbered in `lost` are left out."""

    def __init__(self, encoder, kind, options=(), lost=()):
        self._encoder, self._kind, self._options, self._lost = encoder, kind, dict(options), lost
        self._context, self._headers, self._packets = None, [], 0

    def __call__(self, topic, message):
        if topic != FRAMES:
            return [(topic, message)]
        frame = av.VideoFrame.from_ndarray(decode_image(message), format="bgr24")
        if not self._context:
            self._context = context = av.CodecContext.create(self._encoder, "w")
            context.width, context.height, context.pix_fmt = frame.width, frame.height, "yuv420p"
            context.time_base, context.gop_size = Fraction(1, 10), 10
            context.options = {"crf": "14", "tune": "zerolatency", "preset": "fast"} | self._options
        frame.pts = len(self._headers)
        self._headers.append(message.header)
        packets = list(enumerate(self._context.encode(frame), self._packets))
        self._packets += len(packets)
        return [self._message(packet) for number, packet in packets if number not in self._lost]

    def _message(self, packet):
        header, data = self._headers[packet.pts], np.frombuffer(bytes(packet), np.uint8)
        if self._kind == "foxglove":
            fields = header.stamp, header.frame_id, data, self._encoder.replace("libx", "h")
            return "/camera/image_raw/foxglove", ("foxglove_msgs/msg/CompressedVideo", *fields)
        size = self._context.width, self._context.height
        fields = header, *size, self._encoder, packet.pts, int(packet.is_keyframe), False, data
        return "/camera/image_raw/ffmpeg", ("ffmpeg_image_transport_msgs/msg/FFMPEGPacket", *fields)
