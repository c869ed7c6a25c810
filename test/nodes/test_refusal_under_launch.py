"""A node that refuses its input ends the launch, for `colcon test` or `launch_test`."""

import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from launching import launch_testing, sprayer_launch
from live_rig import write_config
from mavlink_peer import wait_until
from ros_domains import own_domain

RESOURCES = ExitStack()


@pytest.mark.launch_test
def generate_test_description():
    RESOURCES.enter_context(own_domain())
    folder = Path(RESOURCES.enter_context(tempfile.TemporaryDirectory()))
    return sprayer_launch(write_config(folder, link="/no/such/port"))


class TestRefusal(unittest.TestCase):
    def test_the_launch_ends(self, launch_service):
        wait_until(lambda: launch_service.context.is_shutdown)


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_the_node_was_not_started_again(self, proc_output):
        RESOURCES.close()
        printed = b"".join(one.text for one in proc_output)
        assert printed.count(b"cannot open link") == 1
