#!/usr/bin/env python3
"""Holds `rtl whatif` to second runs: records, predicts a change, makes it, and records again.

The programs run on the real HIP runtime and the simulated GPU, where kernels never contend.
Exits with status 1 if the median error misses its target.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILT = ROOT / "target" / "bench" / "whatif"
STEPS = 30
MAX_MEDIAN_ERROR = 0.03
BALANCE, FREE_HOST = "--balance-ranks", "--free-host"


@dataclass(frozen=True)
class Case:
    name: str
    # Each rank's step, in the words of capture/tests/programs/steps.hip.
    ranks: list[str]
    # The arguments of `rtl whatif`.
    change: str


GPU_BOUND = ["host:100 gemm:1200 host:100 attention:600 norm:200 " * 4 + "sync host:500"]
HOST_BOUND = ["host:900 gemm:400 host:700 attention:300 " * 5 + "sync"]
TURNING = ["host:500 gemm:1200 host:500 attention:400 " * 6 + "sync"]
TWO_STREAMS = [
    "norm:300 record:0 gemm:3000 stream:1 wait:0 attention:2000 record:1 "
    "stream:0 wait:1 norm:300 host:200 " * 2 + "sync host:400"
]
# The host prepares each half of the step while the GPU runs the other.
AHEAD = ["host:2000 gemm:4000 record:0 await:1 host:2000 gemm:4000 record:1 await:0"]
COPYING = ["gemm:2500 attention:1000 copy:32 host:1500 " * 2]
GRAPH = ["host:2000 [ " + "gemm:800 attention:400 norm:100 " * 6 + "] sync"]
LATE_GPU = [
    f"gemm:{time} allreduce:400 attention:800 allreduce:400 " * 2 + "sync host:300"
    for time in [2000, 2000, 3600, 2000]
]
LATE_HOST = [
    f"host:{time} " + "gemm:2000 allreduce:400 " * 3 + "sync" for time in [500, 3500, 500, 500]
]
# The attention of the early ranks only shortens their wait.
EARLY_RANKS = [
    f"{kernel} allreduce:400 " * 2 + "sync host:300"
    for kernel in ["attention:2000", "attention:2000", "gemm:4000", "attention:2000"]
]

CASES = [
    Case("gpu-bound", GPU_BOUND, "--speedup gemm=2"),
    Case("gpu-bound-host", GPU_BOUND, FREE_HOST),
    Case("host-bound", HOST_BOUND, FREE_HOST),
    Case("host-bound-kernel", HOST_BOUND, "--speedup gemm=2"),
    Case("turns-host-bound", TURNING, "--speedup gemm=4"),
    Case("turns-host-bound-both", TURNING, f"--speedup gemm=4 {FREE_HOST}"),
    Case("two-streams", TWO_STREAMS, "--speedup gemm=3"),
    Case("two-streams-hidden", TWO_STREAMS, "--speedup attention=2"),
    Case("host-runs-ahead", AHEAD, "--speedup gemm=4"),
    Case("blocking-copy", COPYING, "--speedup gemm=2"),
    Case("graph", GRAPH, "--speedup gemm=2"),
    Case("graph-host", GRAPH, FREE_HOST),
    Case("ranks-late-gpu", LATE_GPU, BALANCE),
    Case("ranks-kernel", LATE_GPU, "--speedup gemm=2"),
    Case("ranks-late-host", LATE_HOST, FREE_HOST),
    Case("ranks-early", EARLY_RANKS, "--speedup attention=2"),
]


def mean_of(words: tuple[str, ...]) -> str:
    """The ranks' words at one place, which differ at most in their times."""
    if len(set(words)) == 1:
        return words[0]
    mean = statistics.mean(int(word.split(":")[1]) for word in words)
    return f"{words[0].split(':')[0]}:{round(mean)}"


def changed(case: Case) -> list[str]:
    """The program, with the change really made."""
    ranks = case.ranks
    if BALANCE in case.change:
        words = zip(*(step.split() for step in ranks), strict=True)
        ranks = [" ".join(map(mean_of, words))] * len(ranks)
    factors = {name: float(factor) for name, factor in re.findall(r"(\w+)=(\S+)", case.change)}
    if FREE_HOST in case.change:
        factors["host"] = float("inf")

    def faster(word: re.Match[str]) -> str:
        return f"{word[1]}:{round(int(word[2]) / factors.get(word[1], 1))}"

    return [re.sub(r"(\w+):(\d+)", faster, step) for step in ranks]


def topology_of(rank: int, folder: Path) -> Path:
    """Each rank's GPUs lie in a PCI domain of their own."""
    topology = folder / f"topology-{rank}"
    shutil.copytree(ROOT / "capture/tests/simulator/topology", topology)
    for node in topology.glob("nodes/*/properties"):
        node.write_text(re.sub(r"(?m)^domain \d+", f"domain {rank}", node.read_text()))
    return topology


def record(rtl: Path, ranks: list[str], trace: Path) -> int:
    """Returns the time from the first op's start to the last one's end, as SQLite finds it."""
    with tempfile.TemporaryDirectory(dir=BUILT) as scratch:
        folder = Path(scratch)
        environment = os.environ | {
            "SIMULATOR_PUNCTUAL": "1",
            "SIMULATOR_KERNEL_NS": "1000",
            "SIMULATOR_MEETINGS": str(folder / "meetings"),
            "WORLD_SIZE": str(len(ranks)),
            "TIME_LIMIT": "60",
        }
        script = "set -ef; "
        for rank, step in enumerate(ranks):
            settings = f"RANK={rank} SIMULATOR_TOPOLOGY={topology_of(rank, folder).name}"
            script += f'{settings} "$0"/simulate "$0"/steps {STEPS} {step} & all="$all $!"; '
        script += "for rank in $all; do wait $rank; done"
        command = [str(rtl), "trace", "--no-perfetto", "sh", "-c", script, str(BUILT)]
        done = subprocess.run(
            command, env=environment, cwd=folder, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(done.stderr)
        shutil.move(folder / "trace.db", trace)
    with closing(sqlite3.connect(trace)) as database:
        query = "SELECT max(end) - min(start) FROM rocpd_op WHERE gpuId >= 0"
        return int(database.execute(query).fetchone()[0])


def record_quietest(rtl: Path, ranks: list[str], trace: Path, runs: int) -> int:
    """Keeps the shortest of several runs: other programs on the machine only ever add time."""
    tries = [BUILT / f"try-{run}.db" for run in range(runs)]
    elapsed, shortest = min((record(rtl, ranks, it), it) for it in tries)
    shutil.move(shortest, trace)
    return elapsed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help="a pattern for the cases' names")
    parser.add_argument("--rtl", type=Path, default=ROOT / "target/release/rtl")
    parser.add_argument("--runs", type=int, default=3, help="the shortest of this many counts")
    parser.add_argument("--traces", type=Path, default=BUILT, help="where to leave the recordings")
    args = parser.parse_args()
    rtl = args.rtl.resolve()

    subprocess.run(["make", "-sC", ROOT / "capture/tests", f"OUT={BUILT}", "whatif"], check=True)
    print("| Case | Change | First run | Predicted | Second run | Error |")
    print("|---|---|--:|--:|--:|--:|")
    errors = []
    for case in filter(lambda case: re.search(args.cases, case.name), CASES):
        first, second = (args.traces / f"{case.name}.{run}.db" for run in ["before", "after"])
        before = record_quietest(rtl, case.ranks, first, args.runs)
        after = record_quietest(rtl, changed(case), second, args.runs)
        asked = [str(rtl), "whatif", str(first), "--format=json", *case.change.split()]
        predicted = json.loads(subprocess.check_output(asked))["after_ns"]
        errors.append(predicted / after - 1)
        times = " | ".join(f"{time / 1e6:.1f} ms" for time in [before, predicted, after])
        print(f"| {case.name} | `{case.change}` | {times} | {errors[-1]:+.1%} |", flush=True)

    median, worst = statistics.median(map(abs, errors)), max(map(abs, errors))
    met = median <= MAX_MEDIAN_ERROR
    finding = f"The median error is {median:.1%}, and the largest {worst:.1%}."
    print(f"\n{finding} The target is {MAX_MEDIAN_ERROR:.0%}{'' if met else ': MISSED'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
