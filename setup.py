import os
import re
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "canopy_spray"
NODES = [
    "aerial_canopy",
    "side_canopy",
    "spray_control",
    "vehicle_odometry",
    "mavlink_valves",
    "ros2_control_valves",
    "pruning_board",
]
# On a robot rosdep installs these, and pip must not put another NumPy or OpenCV over them.
LIBRARIES = [
    "numpy>=1.21",
    "opencv-python-headless>=4.5",
    "scipy>=1.8",
    "scikit-learn",
    "threadpoolctl",
    "PyYAML",
    "ruamel.yaml",
    "Pillow>=9",
    "Jinja2",
    "tqdm",
    "shapely>=1.8",
    "pyproj",
    "matplotlib",
    "rasterio",
    "pyshp",
]
BAGS = ["rosbags>=0.11,<0.12", "lz4", "backports.zstd; python_version < '3.14'"]
ROS_WHEELS = [
    "ros-jazzy-rclpy[fastrtps]",
    *(f"ros-jazzy-{kind}-msgs" for kind in ("sensor", "nav", "diagnostic", "visualization")),
    "ros-jazzy-std-srvs",
    "cv-bridge",
]
ROS_IS_SOURCED = "ROS_DISTRO" in os.environ


def as_colcon_expects() -> dict:
    """`ros2 run` looks in lib/<package>; pip users expect the command in bin."""
    if "COLCON" not in os.environ:
        return {}
    folder = f"$base/lib/{PACKAGE}"
    return {"develop": {"script_dir": folder}, "install": {"install_scripts": folder}}


setup(
    name=PACKAGE,
    version=re.search(r'__version__ = "(.+)"', Path(f"src/{PACKAGE}/__init__.py").read_text())[1],
    description="Camera-guided orchard spraying for drones and ground vehicles, on ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"": ["py.typed", "*.html", "*.css", "*.js", "*.lua", "*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"src/resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.launch.py")),
        (f"share/{PACKAGE}/config", glob("config/*.yaml")),
    ],
    install_requires=[] if ROS_IS_SOURCED else LIBRARIES + BAGS,
    extras_require={
        "ros": [] if ROS_IS_SOURCED else ROS_WHEELS,
        "desk": [*(name for name in LIBRARIES if "opencv" not in name), *BAGS],
        "bags": BAGS,
        "crf": ["pydensecrf2"],
        "mavlink": ["pymavlink", "pyserial"],
        "test": ["pytest"],
        "dev": [
            "pytest-xdist",
            "hypothesis",
            "psutil",
            "lupa",
            "playwright",
            "scikit-image",
            "ruff~=0.17.0",
            "mypy~=2.5",
            "import-linter",
            "types-PyYAML",
            "types-tqdm",
        ],
    },
    entry_points={
        "console_scripts": [
            f"canopy-spray = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.nodes.{node}:main" for node in NODES),
        ]
    },
    options=as_colcon_expects(),
    zip_safe=False,
)
