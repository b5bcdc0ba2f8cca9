#!/usr/bin/env python3
"""Times the timeline's requests on a small trace and a large one, from the whole run down to 1 µs.

A zoom is a length of time across the screen. Where the small trace is shorter than that, it is
shown whole. Exits with status 1 if, at any zoom, a request on the large trace takes over twice as
long as on the small one, or an answer reaches 1 MB, or the server needs over 3 GB; or if a
search, a range or an item takes over 100 ms on the large trace.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from measure import MB, warm

MAX_RATIO, MAX_ANSWER_MB, MAX_MEMORY_MB, MAX_CLICK_MS = 2, 1, 3000, 100
SHORTEST_NS = 1000
# A screenful, asked for as the page does.
WIDTH, TRACKS_ON_SCREEN, TRACKS_PER_REQUEST = 1600, 36, 12


class Served:
    def __init__(self, url: str, pid: int, connection: HTTPConnection) -> None:
        self.home, self.pid, self.connection = urlsplit(url).path, pid, connection
        self.first_page, _ = self.get("", {"Accept": "text/html"})
        self.indexing, lanes = self.get("api/v1/lanes")
        layout = json.loads(lanes)
        self.start = int(layout["origin_ns"])
        self.length = int(layout["ops_end_ns"]) - self.start
        last = max(lane["tracks"]["end"] for group in layout["groups"] for lane in group["lanes"])
        tracks = [str(track) for track in range(min(last, TRACKS_ON_SCREEN))]
        firsts = range(0, len(tracks), TRACKS_PER_REQUEST)
        self.batches = [",".join(tracks[first : first + TRACKS_PER_REQUEST]) for first in firsts]
        # Made in the background, where it would disturb the timings.
        self.report, _ = self.get("")
        op = self.answer("search?min=0")["item"]["id"]
        self.details = sum(
            self.get(f"api/v1/{it}")[0] for it in ["range?from=0&to=1", f"item?op={op}"]
        )

    def get(self, path: str, headers: dict[str, str] | None = None) -> tuple[float, bytes]:
        started = time.perf_counter()
        self.connection.request("GET", self.home + path, headers=headers or {})
        response = self.connection.getresponse()
        body = response.read()
        if response.status != 200:
            sys.exit(f"{path}: {response.status} {body[:500]!r}")
        return time.perf_counter() - started, body

    def answer(self, route: str) -> Any:
        return json.loads(self.get(f"api/v1/{route}")[1])

    def window(self, length: int, chance: random.Random) -> str:
        length = min(length, self.length)
        start = self.start + chance.randint(0, self.length - length)
        return f"from={start}&to={start + length}"

    def frame(self, length: int, chance: random.Random) -> tuple[float, int]:
        """The mean seconds and most bytes of the requests for a window at a random place."""
        window = f"{self.window(length, chance)}&width={WIDTH}"
        answers = [self.get(f"api/v1/timeline?{window}&tracks={some}") for some in self.batches]
        mean = statistics.mean(seconds for seconds, _ in answers)
        return mean, max(len(body) for _, body in answers)

    def peak_mb(self) -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / MB


@contextmanager
def served(rtl: Path, trace: Path) -> Iterator[Served]:
    warm(trace)
    command, started = [str(rtl), "serve", str(trace), "--port", "0"], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            if not url:
                sys.exit(f"failed: {' '.join(command)}")
            reading = time.perf_counter() - started
            with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
                server = Served(url, process.pid, connection)
                print(
                    f"{trace.name}: address after {reading:.2f} s, then the first page "
                    f"+{server.first_page:.3f} s, the timeline +{server.indexing:.2f} s, "
                    f"the report +{server.report:.2f} s, ranges and items +{server.details:.2f} s"
                )
                yield server
        finally:
            process.kill()


def zooms(small: int, large: int) -> Iterator[int]:
    """Halvings and doublings of the small trace's length, up to one that holds the large trace."""
    length = small
    while length < large:
        length *= 2
    while length >= SHORTEST_NS:
        yield length
        length //= 2


def compare(small: Served, large: Served, runs: int) -> bool:
    print(f"\n{'window':>16} {'small':>10} {'large':>10} {'ratio':>6} {'largest answer':>15}")
    chance, all_met = random.Random(1), True
    for length in zooms(small.length, large.length):
        # In turns, so that a busy moment of the machine slows both.
        pairs = [(small.frame(length, chance), large.frame(length, chance)) for _ in range(runs)]
        few, many = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
        size = max(size for pair in pairs for _, size in pair) / MB
        met = many <= MAX_RATIO * few and size < MAX_ANSWER_MB
        all_met &= met
        times = f"{few * 1e3:7.2f} ms {many * 1e3:7.2f} ms {many / few:6.2f}"
        window = f"{min(length, large.length) / 1e6:13,.3f} ms"
        print(f"{window} {times} {size:12.3f} MB  {'' if met else 'MISSED'}".rstrip())
    return all_met


def clicks(large: Served, runs: int) -> bool:
    chance = random.Random(1)

    def search(pattern: str) -> str:
        return f"search?{pattern}&from={large.start + chance.randrange(large.length)}"

    def item(kind: str) -> str:
        """A random op, or what it links to."""
        op = f"item?op={large.answer(search('min=0'))['item']['id']}"
        linked = None if kind == "op" else large.answer(op)[kind]
        return f"item?{kind}={linked['id']}" if linked else op

    cases: dict[str, Callable[[], str]] = {
        "search, one kernel": lambda: search("text=attention"),
        "search, most names": lambda: search("text=e"),
        "search, by duration": lambda: search("min=14000&max=83000"),
        "range, all": lambda: f"range?{large.window(large.length, chance)}",
        "range, a half": lambda: f"range?{large.window(large.length // 2, chance)}",
        "range, 1 ms": lambda: f"range?{large.window(1_000_000, chance)}",
        "item, an op": lambda: item("op"),
        "item, its marker": lambda: item("marker"),
        "item, its step": lambda: item("step"),
    }
    print(f"\n{'request':<20} {'median':>10} {'slowest':>10}")
    all_met = True
    for name, route in cases.items():
        times = [large.get(f"api/v1/{route()}")[0] * 1e3 for _ in range(runs)]
        met = statistics.median(times) <= MAX_CLICK_MS
        all_met &= met
        line = f"{name:<20} {statistics.median(times):7.1f} ms {max(times):7.1f} ms"
        print(f"{line}  {'' if met else 'MISSED'}".rstrip())
    return all_met


def fits(large: Served) -> bool:
    met = large.peak_mb() <= MAX_MEMORY_MB
    print(f"\npeak memory {large.peak_mb():.0f} MB  {'' if met else 'MISSED'}".rstrip())
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path, help="a trace of 200,000 ops")
    parser.add_argument("large", type=Path, help="the same workload, with 20M ops")
    parser.add_argument("--rtl", type=Path, required=True, help="the binary")
    parser.add_argument("--runs", type=int, default=41, help="the median of this many counts")
    args = parser.parse_args()
    with served(args.rtl, args.large) as large, served(args.rtl, args.small) as small:
        met = [compare(small, large, args.runs), clicks(large, args.runs), fits(large)]
        return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
