"""Kill a node in mid-spray, again and again, with every core busy. Does it always spray again?"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median

from harness import COMMAND

from live_rig import NODES, Rig
from live_scenarios import signal_node
from ros_domains import own_domain


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    kills, times_s = parser.parse_args().kills, []
    with own_domain(), tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rig = Rig(Path(folder))
        stack.callback(rig.close)
        busy = [[sys.executable, "-c", "while True: pass"]] * os.cpu_count()
        for words in (*busy, [COMMAND, "run", "--config", rig.config]):
            process = stack.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
        rig.spray()
        for _, name in zip(range(kills), cycle(NODES)):
            time.sleep(0.1 * random.random())
            killed_s, _ = signal_node(rig, name, signal.SIGKILL)
            rig.spray()  # raises if a node is deaf
            times_s.append(time.monotonic() - killed_s)
            rig.heard["spray/flow"].clear()
    print(
        f"{kills} kills: spraying again in {median(times_s):.1f} s, at worst {max(times_s):.1f} s"
    )


if __name__ == "__main__":
    main()
