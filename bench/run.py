#!/usr/bin/env python3
"""Times rtl's commands in units of Y, the time that SQLite takes for a trace's `top` and `busy`.

The suites are: commands (beside SQLite, DuckDB and the time to decode the pages alone), scaling (ten
times the ops), shapes (unusual traces), kineto (a PyTorch trace, beside Python's json.load), and
the scripts files, serve and memory, which keep their own numbers of runs.

Exits with status 1 if a command misses its target. Run it on a quiet machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from pathlib import Path

import generate
import kineto
import shapes
from measure import MB, Measurement, measure, verdict, warm

BENCH = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", BENCH.parent / "target"))
SUITES = ["commands", "scaling", "shapes", "kineto", "files", "serve", "memory"]

TIMES_DUCKDB = 3
SCALE, MAX_GROWTH = 10, 11
TIMES_JSON_LOADS = 10
# Anything quadratic takes far longer on a shape.
MAX_SHAPE_Y = 1.5
SHAPE_CASES = ["summary", "report", "diff", "pftrace"]


@dataclass(frozen=True)
class Case:
    name: str
    # TRACE stands for the input, and OUT in a name for a scratch folder.
    args: list[str]
    max_y: float = inf
    max_memory_mb: float = inf
    max_output_mb: float = inf
    # With ten times the ops.
    max_scaled_mb: float = 3000
    races_duckdb: bool = False


def lean(name: str, args: list[str], max_y: float = inf) -> Case:
    return Case(name, args, max_y, 170, max_output_mb=5, max_scaled_mb=1200, races_duckdb=True)


BY_PHASE = "SELECT phase, short_name, sum(duration_ns) FROM ops GROUP BY 1, 2"
DIFF = ["diff", "TRACE", "TRACE", "-o", "OUT/diff.html"]
CASES = [
    lean("summary", ["summary", "TRACE"], max_y=0.06),
    lean("report", ["report", "TRACE", "-o", "OUT/r.html"], max_y=0.3),
    lean("sql", ["sql", "TRACE", "-c", BY_PHASE]),
    Case("whatif", ["whatif", "TRACE", "--speedup", "gemm=2"]),
    Case("diff", DIFF, max_y=1.0, max_output_mb=5, max_scaled_mb=2000),
    Case("pftrace", ["convert", "TRACE", "-o", "OUT/t.pftrace"], max_y=0.5, max_memory_mb=600),
    Case("json.gz", ["convert", "TRACE", "-o", "OUT/t.json.gz"], max_y=0.8, max_memory_mb=600),
    Case("otf2", ["convert", "TRACE", "-o", "OUT/trace.otf2"]),
    Case("rocprofv3", ["convert", "TRACE", "-o", "OUT/trace_results.json.gz"]),
    Case("rpd", ["convert", "TRACE", "-o", "OUT/trace.rpd"]),
    Case("parquet", ["convert", "TRACE", "--parquet", "-o", "OUT/tables"]),
]
LIMIT = Case("decode only", ["TRACE"])


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.all_met = args, True
        self.rtl: Path = args.rtl or build("--bin", "rtl")
        self.cases = [case for case in CASES if case.name in args.what] or CASES
        self.results: dict[str, Measurement] = {}

    def generated(self, name: str, write: Callable[[Path], None]) -> Path:
        path: Path = self.args.folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
                write(Path(drafts) / name)
                (Path(drafts) / name).rename(path)
        return path

    def usual(self, ops: int) -> Path:
        return self.generated(f"ops-{ops}.db", partial(generate.write, ops=ops, seed=1))

    @cached_property
    def trace(self) -> Path:
        trace = self.args.trace or self.usual(self.args.ops)
        warm(trace)
        return trace

    @cached_property
    def large(self) -> Path:
        trace = self.args.large_trace or self.usual(SCALE * self.args.ops)
        warm(trace)
        return trace

    @cached_property
    def sqlite(self) -> Measurement:
        return self.peer(Path(sys.executable), "sqlite")

    @cached_property
    def decoder(self) -> Path:
        return build("--example", "decode_pages")

    def peer(self, python: Path, name: str) -> Measurement:
        command: list[str | Path] = [python, BENCH / "peers.py", name, self.trace]
        return measure(command, self.args.runs, times_itself=True)

    def run(self, case: Case, trace: Path, runs: int) -> Measurement:
        program = self.decoder if case is LIMIT else self.rtl
        return measure([program, *(trace if arg == "TRACE" else arg for arg in case.args)], runs)

    def on_trace(self, case: Case) -> Measurement:
        if case.name not in self.results:
            self.results[case.name] = self.run(case, self.trace, self.args.runs)
        return self.results[case.name]

    def verdict(self, line: str, met: bool) -> None:
        self.all_met &= verdict(line, met)

    def heading(self, title: str, last: str = "") -> None:
        columns = f"{'time':>10} {'ratio':>9} {'CPU':>9} {'memory':>9} {'output':>10} {last:>8}"
        print(f"\n{title}\n{'':<16} {columns}".rstrip())

    def row(self, case: Case, result: Measurement, last: str = "", met: bool = True) -> None:
        ratio = result.seconds / self.sqlite.seconds
        met &= ratio <= case.max_y and result.memory_mb <= case.max_memory_mb
        times = f"{result.seconds:8.3f} s {ratio:7.3f} Y {result.cpu_seconds:7.2f} s"
        sizes = f"{result.memory_mb:6.0f} MB {result.output_mb:7.1f} MB"
        line = f"{case.name:<16} {times} {sizes} {last:>8}"
        self.verdict(line, met and result.output_mb <= case.max_output_mb)

    def commands(self) -> None:
        duckdb = self.peer(duckdb_python(self.args.folder), "duckdb")
        self.heading(f"{described(self.trace)}, {os.cpu_count()} cores", "target")
        self.row(Case("SQLite", []), self.sqlite)
        self.row(Case("DuckDB", []), duckdb)
        for case in [LIMIT, *self.cases]:
            self.row(case, self.on_trace(case), "" if case.max_y == inf else f"{case.max_y:.2f} Y")
        for case in (case for case in self.cases if case.races_duckdb):
            seconds = self.on_trace(case).seconds
            self.verdict(
                f"{case.name} is {duckdb.seconds / seconds:.1f} times as fast as DuckDB's kernel "
                f"table, and takes {seconds / self.on_trace(LIMIT).seconds:.1f} times as long as "
                "decoding",
                duckdb.seconds >= TIMES_DUCKDB * seconds,
            )

    def scaling(self) -> None:
        usual = {case.name: self.on_trace(case) for case in self.cases}
        self.heading(f"{described(self.large)}: within {MAX_GROWTH} times", "growth")
        for case in self.cases:
            # One run of a long command says as much as several of a short one.
            runs = self.args.runs if usual[case.name].seconds < 0.5 else 1
            result = self.run(case, self.large, runs)
            growth = result.seconds / usual[case.name].seconds
            limits = replace(case, max_y=inf, max_memory_mb=case.max_scaled_mb)
            self.row(limits, result, f"{growth:.1f}x", growth <= MAX_GROWTH)

    def shapes(self) -> None:
        for shape in shapes.ALL:
            trace = self.generated(f"shape-{shape.__name__}", shape)
            warm(trace)
            self.heading(f"{shape.__doc__} {described(trace)}")
            usual = SHAPE_CASES + (["rpd"] if shape is shapes.ranks else [])
            for case in self.cases:
                if case.name in (usual if self.cases == CASES else self.args.what):
                    max_y = MAX_SHAPE_Y if case.name in SHAPE_CASES else inf
                    limits = replace(case, max_y=max_y, max_memory_mb=inf)
                    self.row(limits, self.run(case, trace, runs=1))

    def kineto(self) -> None:
        """Of the generated file, a summary may also take no more memory than half its size."""
        size, given = int(self.args.kineto_mb * MB), self.args.kineto_trace
        path = given or self.generated(f"kineto-{size}.json", partial(kineto.write, size=size))
        warm(path)
        opener = "gzip.open" if path.suffix == ".gz" else "open"
        # Leaving at once spares Python the time that it takes to free what it loaded.
        load = f"import gzip, json, os, sys; kept = json.load({opener}(sys.argv[1])); os._exit(0)"
        ours = measure([self.rtl, "summary", path], self.args.runs)
        python = measure([sys.executable, "-c", load, path], self.args.runs if given else 1)
        self.verdict(
            f"\n{described(path)}: summary in {ours.seconds:.2f} s and {ours.memory_mb:.0f} MB, "
            f"{python.seconds / ours.seconds:.1f} times as fast as json.load "
            f"({python.seconds:.1f} s, {python.memory_mb:.0f} MB)",
            ours.seconds * TIMES_JSON_LOADS <= python.seconds
            and (bool(given) or ours.memory_mb * MB < size / 2),
        )

    def files(self) -> None:
        self.script("files.py", "--folder", self.args.folder)

    def serve(self) -> None:
        """Always on generated traces, since the two must be of one workload."""
        ops = self.args.ops
        self.script("serve.py", self.usual(ops // SCALE), self.usual(ops * SCALE))

    def memory(self) -> None:
        self.script("memory.py", self.large)

    def script(self, name: str, *args: str | Path) -> None:
        print(flush=True)
        command: list[str | Path] = [sys.executable, BENCH / name, "--rtl", self.rtl, *args]
        self.all_met &= subprocess.run(command, check=False).returncode == 0


def described(path: Path) -> str:
    size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    return f"{path.name}, {size / MB:.0f} MB"


def duckdb_python(folder: Path) -> Path:
    wanted, venv = BENCH / "requirements.txt", folder / "venv"
    installed = venv / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return venv / "bin/python"


def build(kind: str, name: str) -> Path:
    # With both packages selected, the example shares the binary's dependencies.
    cargo = ["cargo", "build", "--release", "--locked", "-p", "rtl", "-p", "rtl-convert"]
    subprocess.run([*cargo, kind, name], cwd=BENCH.parent, check=True)
    return TARGET / "release" / ("examples" if kind == "--example" else "") / name


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="*", help="suites, and cases such as summary (default: all)")
    parser.add_argument("--trace", type=Path, help="a rocm-trace-lite file (default: generated)")
    parser.add_argument("--large-trace", type=Path, help="the same with ten times the ops")
    parser.add_argument("--ops", type=int, default=2_000_000, help="size of the generated trace")
    parser.add_argument("--kineto-mb", type=int, default=1000, help="size of the PyTorch trace")
    parser.add_argument("--kineto-trace", type=Path, help="a real one instead, gzipped or not")
    parser.add_argument("--runs", type=int, default=5, help="the median of this many counts")
    parser.add_argument("--rtl", type=Path, help="the binary (default: a new release build)")
    parser.add_argument(
        "--folder", type=Path, default=TARGET / "bench", help="keeps generated traces and DuckDB"
    )
    args = parser.parse_args()
    if unknown := set(args.what) - {case.name for case in CASES} - set(SUITES):
        parser.error(f"no such suite or case: {', '.join(sorted(unknown))}")
    suites = [suite for suite in SUITES if suite in args.what]
    suites = suites or (["commands"] if args.what else SUITES)
    if {"scaling", "memory"} & set(suites) and bool(args.trace) != bool(args.large_trace):
        parser.error("scaling and memory need both --trace and --large-trace, or neither")

    bench = Bench(args)
    for suite in suites:
        getattr(bench, suite)()
    return 0 if bench.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
