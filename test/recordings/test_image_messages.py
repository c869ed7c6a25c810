import array
import struct
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.messages.depth import decode_depth_m
from canopy_spray.recordings.image_messages import decode_image, frame_size
from canopy_spray.recordings.recording import open_recording

HEIGHT, WIDTH = 48, 64
PICTURE = cv2.resize(
    np.random.default_rng(0).integers(30, 226, (3, 4, 3), np.uint8), (WIDTH, HEIGHT)
)
MOSAICS = [f"bayer_{order}" for order in ("rggb", "bggr", "gbrg", "grbg")]
ENCODINGS = [
    *(name + bits for name in ("bgr", "rgb", "bgra", "rgba", *MOSAICS) for bits in ("8", "16")),
    *("8UC3", "yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"),
]


def sensor_rows(encoding, big_endian=False):
    """PICTURE as a camera would lay it out, written from the encodings' definitions."""
    planes = dict(zip("bgr", cv2.split(PICTURE), strict=True), a=np.full((HEIGHT, WIDTH), 255))
    blue, green, red = (planes[name].astype(float) for name in "bgr")
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    y, u, v = 16 + luma * 219 / 255, 128 + (blue - luma) * 0.496, 128 + (red - luma) * 0.627
    name = {"8UC3": "bgr", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}.get(encoding, encoding)
    if name in ("uyvy", "yuyv"):
        pair = [y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]]
        rows = np.dstack(pair if name == "yuyv" else [pair[i] for i in (1, 0, 3, 2)])
    elif name.startswith("nv"):
        chroma = np.dstack([u, v] if name == "nv12" else [v, u])[::2, ::2]
        rows = np.vstack([y, chroma.reshape(-1, WIDTH)])
    elif name.startswith("bayer"):
        rows = np.empty((HEIGHT, WIDTH))
        for (row, column), colour in zip(np.ndindex(2, 2), name[6:10], strict=True):
            rows[row::2, column::2] = planes[colour][row::2, column::2]
    else:
        rows = np.dstack([planes[colour] for colour in name.rstrip("168")])
    rows = np.round(rows).reshape(len(rows), -1)
    if encoding.endswith("16"):
        return (rows * 256.0 + 7).astype(">u2" if big_endian else "<u2").view(np.uint8)
    return rows.astype(np.uint8)


def raw(encoding, rows, padding=0, **changes):
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    fields = {"width": WIDTH, "height": HEIGHT, "step": rows.shape[1], "is_bigendian": 0}
    fields |= {"encoding": encoding, "data": array.array("B", rows.tobytes())}
    return SimpleNamespace(**fields | changes)


def compressed(described, pixels=PICTURE, suffix=".jpg", before=b"", after=b""):
    data = before + cv2.imencode(suffix, pixels)[1].tobytes() + after
    return SimpleNamespace(format=described, data=array.array("B", data))


def error_of(picture):
    return cv2.absdiff(picture, PICTURE).mean()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_picture(encoding):
    for padding, big_endian in ((0, False), (5, False), (32, True)):
        message = raw(encoding, sensor_rows(encoding, big_endian), padding, is_bigendian=big_endian)
        assert error_of(decode_image(message)) < 3


def test_nv12_whose_step_counts_the_colour_plane():
    assert error_of(decode_image(raw("nv12", sensor_rows("nv12"), step=WIDTH * 3 // 2))) < 3


@pytest.mark.parametrize("padding", [0, 3])
def test_bgr8_is_not_copied(padding):
    message = raw("bgr8", sensor_rows("bgr8"), padding)
    assert np.shares_memory(decode_image(message, 16), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(("min_width", "width"), [(15, 16), (17, 32), (33, 64), (500, 64)])
def test_a_picture_is_reduced_no_further_than_asked(min_width, width):
    expected = cv2.resize(PICTURE, (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
    for message in (raw("rgba8", sensor_rows("rgba8"), 1), compressed("jpeg")):
        assert cv2.absdiff(decode_image(message, min_width), expected).mean() < 4


@pytest.mark.parametrize(
    "message",
    [
        compressed("jpeg"),
        compressed("mjpeg", after=bytes(100)),
        compressed("rgb8; jpeg compressed bgr8"),
        compressed("rgb8; jpeg compressed rgb8", PICTURE[..., ::-1]),
        compressed(
            "bgra8; png compressed bgra8", cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA), ".png"
        ),
        compressed("rgb16; png compressed bgr16", PICTURE * np.uint16(257), ".png"),
        compressed("bayer_grbg8; png compressed ", sensor_rows("bayer_grbg8"), ".png"),
    ],
    ids=lambda message: message.format,
)
def test_compressed_frames_give_the_same_picture(message):
    assert error_of(decode_image(message)) < 3


def test_the_frame_size_is_that_of_the_full_picture():
    packed = [compressed(name, suffix=f".{name}") for name in ("jpeg", "png", "tiff")]
    for message in (raw("rgb8", sensor_rows("rgb8"), 4), *packed):
        assert frame_size(message) == (WIDTH, HEIGHT)


HUGE_PNG = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 50_000, 50_000)
REFUSED = [
    (raw("mono8", PICTURE[..., 0]), "no colour"),
    (compressed("yuv422; jpeg compressed mono8", PICTURE[..., 0]), "no colour"),
    (compressed("bayer_rggb8; jpeg compressed mono8", PICTURE[..., 0]), "no colour"),
    (raw("h264", PICTURE[..., 0], width=0, height=0, step=0), "video stream"),
    (SimpleNamespace(format="h264", data=b"\0\0\0\1"), "video stream"),
    (raw("rgb8", sensor_rows("rgb8")[:-1]), "holds 9024 bytes"),
    (raw("rgba8", sensor_rows("rgb8")), "do not hold 64 pixels"),
    (raw("rgb8", sensor_rows("rgb8"), height=0), "0 rows"),
    (raw("yuyv", sensor_rows("yuyv"), width=63), "even width"),
    (raw("rgb565", sensor_rows("yuyv")), "not supported"),
    (SimpleNamespace(format="jpeg", data=b""), "damaged"),
    (SimpleNamespace(format="png", data=HUGE_PNG), "over the limit"),
]


@pytest.mark.parametrize(("message", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_an_unusable_frame_is_refused_with_the_reason(message, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(message)


def test_a_jpeg_torn_anywhere_is_refused_rather_than_filled_with_grey():
    data = compressed("jpeg").data
    for length in range(len(data)):
        with pytest.raises(InputError):
            decode_image(SimpleNamespace(format="jpeg", data=data[:length]))


def test_depth_is_metres_with_nan_for_no_reading():
    metres = np.tile(np.array([np.nan, 0.5, 2.0, 4.0]), (HEIGHT, WIDTH // 4))
    millimetres = np.nan_to_num(metres * 1000).astype(np.uint16)
    inverse = np.nan_to_num(10_100 / metres - 1009).astype(np.uint16)
    infinite = np.nan_to_num(metres, nan=np.inf).astype("<f4")
    for message in (
        raw("16UC1", millimetres.astype(">u2").view(np.uint8), 3, is_bigendian=1),
        raw("32FC1", infinite.view(np.uint8), 2),
        compressed("16UC1; compressedDepth png", millimetres, ".png", bytes(12)),
        compressed(
            "32FC1; compressedDepth", inverse, ".png", struct.pack("<iff", 0, 10_100, -1009)
        ),
    ):
        depth_m = decode_depth_m(message)
        assert depth_m.dtype == np.float32
        np.testing.assert_allclose(depth_m, metres, rtol=1e-3)


@pytest.mark.parametrize("message", [raw("rgb8", sensor_rows("rgb8")), compressed("jpeg")])
def test_a_colour_topic_is_refused_as_depth(message):
    with pytest.raises(InputError, match="16UC1 millimetres"):
        decode_depth_m(message)


def test_a_real_robots_raw_and_compressed_frames_agree(shared_data):
    frames = {}
    for path in (shared_data / "bags/ctu-spot").iterdir():
        with open_recording(path) as bag:
            frames |= {topic: message for topic, _, message in bag.messages(bag.topics)}
    colour, depth = "/spot/camera/hand_color/image", "/spot/depth/frontleft/image"
    pictures = decode_image(frames[colour]), decode_image(frames[f"{colour}/compressed"])
    assert cv2.absdiff(*(cv2.blur(picture, (8, 8)) for picture in pictures)).mean() < 1.5
    np.testing.assert_array_equal(
        decode_depth_m(frames[depth]), decode_depth_m(frames[f"{depth}/compressedDepth"])
    )


def test_nodes_can_import_it_without_rosbags():
    code = (
        "import sys; sys.modules['rosbags'] = None; import canopy_spray.recordings.image_messages"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
