"""`python -m canopy_spray.nodes KIND --ros-args ...` starts a node wherever it is installed."""

import sys

from canopy_spray.nodes.main import main

raise SystemExit(main(sys.argv.pop(1)))
