#!/usr/bin/env python3
"""Has 16 clients use `rtl serve` while other queries run away.

Exits with status 1 unless every request is answered in time, every runaway is stopped by a limit,
and the server's peak memory stays within its limit.
"""

import argparse
import http.client
import json
import random
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

MB = 1e6
ENGINES = ["datafusion", "sqlite"]
# Each takes time or memory without end, in its own way.
RUNAWAYS = [
    "SELECT count(*) FROM ops a JOIN ops b ON a.duration_ns * b.duration_ns < 0",
    "SELECT a.name, b.name FROM ops a, ops b ORDER BY a.duration_ns - b.duration_ns",
    "SELECT length(group_concat(a.name)) FROM ops a, ops b",
    "SELECT count(DISTINCT a.id * 100000000 + b.id) FROM ops a, ops b",
    """WITH RECURSIVE t(s) AS (SELECT 'x' || min(id) FROM ops UNION ALL SELECT s || s FROM t)
    SELECT max(length(s)) FROM t""",
]
TOP_KERNELS = "SELECT short_name, total_ns FROM kernel_stats ORDER BY 2 DESC, 1 LIMIT 10"
TRACKS_ON_SCREEN = 32
Timings = dict[str, list[float]]


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def ask(self, route: str, body: dict[str, str] | None = None) -> tuple[int, Any]:
        address = urlsplit(self.url)
        with closing(http.client.HTTPConnection(address.netloc, timeout=600)) as connection:
            method, text = ("POST", json.dumps(body)) if body else ("GET", None)
            connection.request(method, f"{address.path}api/v1/{route}", text)
            response = connection.getresponse()
            return response.status, json.load(response)

    def answer(self, route: str, body: dict[str, str] | None = None) -> Any:
        status, answer = self.ask(route, body)
        if status != 200:
            raise RuntimeError(f"{route}: {answer}")
        return answer

    def memory(self, key: str) -> int:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


class Visitor:
    """Does what a user does: zooms the timeline, and runs small queries."""

    def __init__(self, server: Server) -> None:
        self.server = server
        span = server.answer("sql", {"sql": "SELECT min(start_ns), max(end_ns) FROM ops"})
        self.start, self.end = map(int, span["rows"][0])
        groups = server.answer("lanes")["groups"]
        lanes = [lane["tracks"] for group in groups for lane in group["lanes"]]
        tracks = [track for lane in lanes for track in range(lane["start"], lane["end"])]
        self.tracks = ",".join(map(str, tracks[:TRACKS_ON_SCREEN]))
        self.top = server.answer("sql", {"sql": TOP_KERNELS})["rows"]

    def timeline(self, chance: random.Random) -> None:
        length = max(1, (self.end - self.start) >> chance.randrange(20))
        start = chance.randint(self.start, self.end - length)
        window = f"from={start}&to={start + length}&width=1600"
        self.server.answer(f"timeline?{window}&tracks={self.tracks}")

    def sql(self, chance: random.Random) -> None:
        query = {"sql": TOP_KERNELS, "engine": chance.choice(ENGINES)}
        if self.server.answer("sql", query)["rows"] != self.top:
            raise RuntimeError(f"{query} gave another answer")

    def visit(self, seed: int, done: threading.Event) -> Timings:
        chance = random.Random(seed)
        timings: Timings = defaultdict(list)
        while not done.wait(chance.uniform(0, 0.4)):
            request = chance.choice([self.timeline, self.timeline, self.sql])
            started = time.perf_counter()
            try:
                request(chance)
                timings[request.__name__].append(time.perf_counter() - started)
            except (OSError, RuntimeError, http.client.HTTPException) as error:
                timings[f"FAILED {error}"].append(time.perf_counter() - started)
        return timings


def run_away(server: Server) -> Counter[str]:
    """Runs each runaway in turn, and counts how they ended."""
    endings: Counter[str] = Counter()
    for sql in RUNAWAYS:
        for engine in ENGINES:
            _, answer = server.ask("sql", {"sql": sql, "engine": engine})
            endings[answer.get("error", {}).get("code", "finished")] += 1
    return endings


def measure(server: Server, clients: int, limit: int, slowest: float) -> bool:
    visitor, done = Visitor(server), threading.Event()
    visitor.timeline(random.Random(0))
    print(f"{server.memory('VmRSS') / MB:.0f} MB before the clients start")
    with ThreadPoolExecutor(clients) as pool:
        visits = [pool.submit(visitor.visit, seed, done) for seed in range(clients)]
        try:
            endings = run_away(server)
        finally:
            done.set()
    timings: Timings = defaultdict(list)
    for visit in visits:
        for name, seconds in visit.result().items():
            timings[name] += seconds
    for name, seconds in sorted(timings.items()):
        median, most = statistics.median(seconds) * 1e3, max(seconds) * 1e3
        print(f"{name:<9} {len(seconds):6} requests, median {median:.0f} ms, slowest {most:.0f} ms")
    peak = server.memory("VmHWM")
    print("runaways:", ", ".join(f"{count} {code}" for code, count in sorted(endings.items())))
    print(f"peak memory {peak / MB:.0f} MB, limit {limit / MB:.0f} MB")
    answered = set(timings) == {"sql", "timeline"} and max(map(max, timings.values())) <= slowest
    return answered and set(endings) <= {"time_limit", "memory_limit"} and peak <= limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="of 200,000 ops or more, so that joins run away")
    parser.add_argument("--rtl", type=Path, required=True, help="the binary")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--memory-mb", type=int, default=1000, help="the server's limit")
    parser.add_argument("--seconds", type=int, default=5, help="the limit of each query")
    parser.add_argument("--slowest", type=float, default=2, help="seconds that an answer may take")
    args = parser.parse_args()
    limits = ["--memory-limit", f"{args.memory_mb}M", "--time-limit", str(args.seconds)]
    command = [str(args.rtl), "serve", str(args.trace), "--port", "0", *limits]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            if not url:
                sys.exit(f"failed: {' '.join(command)}")
            limit = int(args.memory_mb * MB)
            met = measure(Server(url, process.pid), args.clients, limit, args.slowest)
        finally:
            process.kill()
    print("met" if met else "MISSED")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
