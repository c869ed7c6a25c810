import fcntl
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def own_domain():
    """Loopback only, on a ROS domain that no other test on this computer is using."""
    for domain in range(20, 100):
        with Path(tempfile.gettempdir(), f"canopy-spray-domain-{domain}").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            local = {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
            with patch.dict(os.environ, local):
                yield domain
            return
    raise RuntimeError("every test domain is taken")
