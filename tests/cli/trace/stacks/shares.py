"""A child process that sleeps and computes, and prints the percentage of its time in each.

With the argument `gpu`, it also launches a kernel in each round, on a thread other than its main one.
"""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path


def wait_for_data():
    time.sleep(0.09)


def größe(number):
    return sum(range(number))


class Scheduler:
    def get_next_batch(self):
        end = time.monotonic() + 0.21
        while time.monotonic() < end:
            sorted([30000, 20000], key=größe)


def serve(launch):
    times = {wait_for_data: 0.0, Scheduler().get_next_batch: 0.0}
    for _ in range(20):
        launch()
        for work in times:
            began = time.monotonic()
            work()
            times[work] += time.monotonic() - began
    print(json.dumps([100 * it / sum(times.values()) for it in times.values()]))


if "child" not in sys.argv:
    sys.exit(subprocess.call([sys.executable, __file__, "child", *sys.argv[1:]]))
elif "gpu" in sys.argv:
    sys.path[0], sys.argv[1:], sys.dont_write_bytecode = str(Path(__file__).parent.parent), [], True
    import workload

    thread = threading.Thread(target=serve, args=[lambda: workload.fill(1)])
    thread.start()
    thread.join()
else:
    serve(lambda: None)
