"""From a fault to closed valves, on real processes, at a MAVLink peer that runs the Lua script."""

import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import COMMAND, row, table

from live_rig import CLOSED, NODES, Rig, hedge_frame
from live_scenarios import signal_node
from ros_domains import own_domain


def provoke(rig, act):
    rig.spray()
    time.sleep(0.53)  # off the beat of the sensors
    start_s = time.monotonic()
    act()
    return rig.peer.wait_for(CLOSED) - start_s


def stop_s(rig):
    rig.spray()
    sent_s = rig.call("stop")[1]
    return rig.peer.wait_for(CLOSED) - sent_s


def signal_s(rig, name, number):
    rig.spray()
    time.sleep(0.5)
    sent_s, closed_s = signal_node(rig, name, number)
    return closed_s - sent_s


def measure(rig):
    table("Fault to closed valves", "Fault", "Worst, s")
    row("`spray/stop` (10 calls)", f"{max(stop_s(rig) for _ in range(10)):.3f}")
    good = hedge_frame(0).image
    faults = {f"{one} stops": {"silent": {one}} for one in ("camera", "odom", "fix")}
    faults |= {"frozen picture": {"picture": good}, "black picture": {"picture": good * 0}}
    for fault, state in faults.items():
        worst_s = max(provoke(rig, lambda state=state: vars(rig).update(state)) for _ in range(3))
        row(f"{fault} (3 times)", f"{worst_s:.3f}")
    numbers = (signal.SIGKILL, signal.SIGSTOP, signal.SIGINT, signal.SIGTERM)
    for name in NODES:
        times_s = [f"{signal_s(rig, name, number):.3f}" for number in numbers]
        row(f"`{name}`: kill -9, SIGSTOP, Ctrl-C, SIGTERM", ", ".join(times_s))


def main():
    with own_domain(), tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder))
        words = [COMMAND, "run", "--config", rig.config]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as nodes:
            try:
                measure(rig)
            finally:
                nodes.terminate()
        rig.close()


if __name__ == "__main__":
    main()
