"""rclpy adapters: convert, call the core, publish."""

import os

# Before NumPy loads: its spare threads spin on the cores that the other nodes need.
for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
