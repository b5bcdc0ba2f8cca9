#!/usr/bin/env python3
"""Times rtl's commands in units of Y, the time that SQLite takes for a trace's `top` and `busy`.

Exits with status 1 if a command misses its target. Run it on a quiet machine.
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import generate
import kineto

ROOT = Path(__file__).resolve().parent.parent
MB = 1e6


@dataclass(frozen=True)
class Case:
    name: str
    # TRACE stands for the input, OTHER for a second run, and OUT in a name for a scratch folder.
    args: list[str]
    max_y: float = float("inf")
    max_memory_mb: float = float("inf")
    max_output_mb: float = float("inf")


BY_PHASE = "SELECT phase, short_name, sum(duration_ns) FROM ops GROUP BY 1, 2"
CASES = [
    Case("summary", ["summary", "TRACE"], max_y=0.10),
    Case("report", ["report", "TRACE", "-o", "OUT/report.html"], max_y=0.5, max_output_mb=5),
    Case("pftrace", ["convert", "TRACE", "-o", "OUT/t.pftrace"], max_y=0.5, max_memory_mb=600),
    Case("json.gz", ["convert", "TRACE", "-o", "OUT/t.json.gz"], max_y=0.8, max_memory_mb=600),
    Case("otf2", ["convert", "TRACE", "-o", "OUT/trace.otf2"]),
    Case("rocprofv3", ["convert", "TRACE", "-o", "OUT/trace_results.json.gz"]),
    Case("rpd", ["convert", "TRACE", "-o", "OUT/trace.rpd"]),
    Case("parquet", ["convert", "TRACE", "--parquet", "-o", "OUT/tables"]),
    Case("sql", ["sql", "TRACE", "-c", BY_PHASE]),
    Case("diff", ["diff", "TRACE", "OTHER", "-o", "OUT/diff.html"], max_y=1.0, max_output_mb=5),
]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    memory_mb: float
    output_mb: float


def yardstick(trace: Path) -> float:
    with closing(sqlite3.connect(f"{trace.resolve().as_uri()}?immutable=1", uri=True)) as db:
        start = time.perf_counter()
        db.execute("SELECT * FROM top").fetchall()
        db.execute("SELECT * FROM busy").fetchall()
        return time.perf_counter() - start


def measure(command: list[str]) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        command = [arg.replace("OUT/", f"{scratch}/") for arg in command]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"failed: {' '.join(command)}")
        output = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
    return Measurement(seconds, usage.ru_maxrss * 1024 / MB, output / MB)


def report(case: Case, runs: list[Measurement], y: float) -> bool:
    seconds = statistics.median(run.seconds for run in runs)
    memory, output = max(run.memory_mb for run in runs), runs[0].output_mb
    met = seconds / y <= case.max_y and memory <= case.max_memory_mb
    met = met and output <= case.max_output_mb
    target = "" if case.max_y == float("inf") else f"{case.max_y:.2f} Y"
    figures = f"{seconds:8.3f} s {seconds / y:7.3f} Y {memory:6.0f} MB {output:7.1f} MB"
    print(f"{case.name:<10} {figures} {target:>8}  {'' if met else 'MISSED'}".rstrip())
    return met


def generated(ops: int, seed: int) -> Path:
    path = ROOT / "target" / "bench" / f"trace-{ops}-{seed}.db"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        generate.write(path, ops, seed)
    return path


def against_json_load(rtl: Path, size: int, runs: int) -> bool:
    """A summary of a PyTorch trace must take a fifth of `json.load`'s time, in half the file's size."""
    path = ROOT / "target" / "bench" / f"kineto-{size}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        kineto.write(path, size)
    # Leaving at once spares Python the time that it takes to free what it loaded.
    load = "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)"
    ours = [measure([str(rtl), "summary", str(path)]) for _ in range(runs)]
    python = measure([sys.executable, "-c", load, str(path)])
    seconds, file_mb = statistics.median(run.seconds for run in ours), path.stat().st_size / MB
    memory = max(run.memory_mb for run in ours)
    met = seconds * 5 <= python.seconds and memory < file_mb / 2
    print(
        f"kineto: {file_mb:.0f} MB in {seconds:.2f} s and {memory:.0f} MB, "
        f"{python.seconds / seconds:.1f} times as fast as json.load "
        f"({python.seconds:.1f} s, {python.memory_mb:.0f} MB){'' if met else '  MISSED'}"
    )
    return met


def build() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "rtl"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="the cases to run (default: all)")
    parser.add_argument("--trace", type=Path, help="a rocm-trace-lite file (default: generated)")
    parser.add_argument("--ops", type=int, default=2_000_000, help="size of the generated trace")
    parser.add_argument("--kineto-mb", type=int, default=1000, help="size of the PyTorch trace")
    parser.add_argument("--runs", type=int, default=5, help="the median of this many counts")
    parser.add_argument("--rtl", type=Path, help="the binary (default: a new release build)")
    args = parser.parse_args()
    if unknown := set(args.cases) - {case.name for case in CASES} - {"kineto"}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")

    rtl, all_met = args.rtl or build(), True
    if not args.cases or "kineto" in args.cases:
        all_met = against_json_load(rtl, int(args.kineto_mb * MB), args.runs)
    if args.cases == ["kineto"]:
        return 0 if all_met else 1

    trace = args.trace or generated(args.ops, seed=1)
    y = statistics.median(yardstick(trace) for _ in range(args.runs))
    print(
        f"{trace.name}: {trace.stat().st_size / MB:.0f} MB, {os.cpu_count()} cores, Y = {y:.2f} s"
    )
    print(f"{'':<10} {'time':>10} {'ratio':>9} {'memory':>9} {'output':>10} {'target':>8}")
    for case in CASES:
        if not args.cases or case.name in args.cases:
            inputs = {"TRACE": trace}
            if "OTHER" in case.args:
                inputs["OTHER"] = args.trace or generated(args.ops, seed=2)
            command = [str(rtl), *(str(inputs.get(arg, arg)) for arg in case.args)]
            all_met &= report(case, [measure(command) for _ in range(args.runs)], y)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
