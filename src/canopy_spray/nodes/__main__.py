"""`python -m canopy_spray.nodes KIND --ros-args ...` starts a node wherever it is installed."""

import sys
from importlib import import_module

raise SystemExit(import_module(f"canopy_spray.nodes.{sys.argv.pop(1)}").main())
