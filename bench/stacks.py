#!/usr/bin/env python3
"""Measures how much `rtl trace --stacks` slows a workload that only computes.

Exits with status 1 if the target is missed.
"""

import argparse
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_PERCENT = 3.0
MIN_SAMPLES_PER_SECOND = 80

# Each prints how many seconds its work took, 50 frames deep.
NATIVE = """
#include <stdio.h>
#include <time.h>
static volatile unsigned long sum;
__attribute__((noinline)) void work(int depth) {
    if (depth) work(depth - 1);
    else for (long at = 0; at < 300000000; at++) sum = sum * 3 + at;
    sum++;
}
int main(void) {
    struct timespec began, ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    work(50);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%f\\n", ended.tv_sec - began.tv_sec + (ended.tv_nsec - began.tv_nsec) / 1e9);
}
"""
PYTHON = """
import sys, threading, time
for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
def work(depth):
    return work(depth - 1) if depth else sum(at * at % 7 for at in range(8_000_000))
began = time.monotonic()
work(50)
print(time.monotonic() - began)
"""


def seconds(rtl: Path, flags: list[str], command: list[str], folder: Path) -> float:
    launcher = [str(rtl), "trace", "--no-perfetto", *flags]
    done = subprocess.run([*launcher, *command], cwd=folder, capture_output=True, check=True)
    return float(done.stdout.splitlines()[0])


def samples_per_second(trace: Path) -> float:
    query = """SELECT 1e9 * count(*) / (max(time + duration) - min(time)) FROM rtl_host_sample
        JOIN rtl_host_thread thread ON thread.id = thread_id WHERE pid = tid"""
    return float(sqlite3.connect(trace).execute(query).fetchone()[0])


def report(name: str, command: list[str], rtl: Path, runs: int, folder: Path) -> bool:
    slowdowns = []
    for _ in range(runs):
        plain = seconds(rtl, [], command, folder)
        slowdowns.append(100 * (seconds(rtl, ["--stacks"], command, folder) / plain - 1))
    low, median, high = statistics.quantiles(slowdowns)
    rate = samples_per_second(folder / "trace.db")
    met = median <= MAX_PERCENT and rate >= MIN_SAMPLES_PER_SECOND
    figures = f"{median:+7.1f}% {low:+6.1f}% to {high:+5.1f}% {rate:10.0f}"
    print(f"{name:<36}{figures}{'' if met else '  MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="the median of this many pairs")
    parser.add_argument("--rtl", type=Path, default=ROOT / "target/release/rtl")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiler = ["cc", "-O2", "-xc", "-", "-o", "native"]
        subprocess.run(compiler, input=NATIVE, text=True, cwd=folder, check=True)
        cases = {
            "C": ["./native"],
            "Python": [sys.executable, "-c", PYTHON, "0"],
            "Python, beside 200 sleeping threads": [sys.executable, "-c", PYTHON, "200"],
        }
        print(f"{'':<36}{'slower':>8} {'quartiles':>17} {'samples/s':>10}")
        rtl = args.rtl.resolve()
        met = [report(case, command, rtl, args.runs, folder) for case, command in cases.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
