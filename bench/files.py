#!/usr/bin/env python3
"""Measures how CPU time grows with the number of files, and the memory that an event takes.

Exits with status 1 if ten times the files take over 12 times the CPU, or if the summary of one of
rocprofv3's formats needs over 150 bytes for each further kernel or call.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import processes
from generate import GPUS
from measure import MB, measure, verdict, warm
from processes import Process

SCALE, MAX_GROWTH, MAX_BYTES_PER_EVENT = 10, 12, 150
LAUNCHES_PER_FILE = 48
COMMANDS = {
    "summary": ["summary", "TRACE"],
    "report": ["report", "TRACE", "-o", "OUT/report.html"],
    "diff": ["diff", "TRACE", "AGAIN", "-o", "OUT/diff.html"],
}

Write = Callable[[Path, Process], None]


def rank(number: int) -> Process:
    """All run at once."""
    return Process(1000 + number, number % GPUS, LAUNCHES_PER_FILE)


def window(number: int) -> Process:
    """One process, which saves a file each time that the profiler stops."""
    return Process(1000, 0, LAUNCHES_PER_FILE, turn=number)


def run(number: int) -> Process:
    """Each starts when the last has ended."""
    return Process(1000 + number, 0, LAUNCHES_PER_FILE, turn=number)


CROWDS = [
    (processes.pytorch, rank),
    (processes.pytorch, window),
    (processes.csv, rank),
    (processes.csv, run),
]


@dataclass(frozen=True)
class Bench:
    rtl: Path
    folder: Path
    runs: int

    def generated(self, name: str, write: Write, traced: Iterable[Process]) -> Path:
        path = self.folder / f"{write.__name__}-{name}"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=self.folder))
            for process in traced:
                write(draft, process)
            draft.rename(path)
        warm(path)
        return path

    def expect(self, trace: Path, launches: int) -> None:
        """A file that was passed over, or an op without its call, would flatter the figures."""
        query = "SELECT count(call_id) FROM ops"
        answer = subprocess.check_output([self.rtl, "sql", trace, "--format", "csv", "-c", query])
        if int(answer.split()[-1]) != launches:
            sys.exit(f"{trace} should have {launches} ops with a call: {answer!r}")

    def crowd(self, write: Write, nth: Callable[[int], Process], count: int) -> dict[str, Path]:
        """Two runs of `count` processes."""

        def folder(seed: int) -> Path:
            traced = (replace(nth(number), seed=seed) for number in range(count))
            return self.generated(f"{nth.__name__}s-{count}-{seed}", write, traced)

        return {"TRACE": folder(0), "AGAIN": folder(1)}

    def cpu_seconds(self, args: list[str], traces: dict[str, Path]) -> float:
        return measure([self.rtl, *(traces.get(arg, arg) for arg in args)], self.runs).cpu_seconds

    def growth(self, few: int) -> bool:
        print(f"{'CPU time, by processes':<26} {few:>9} {SCALE * few:>9} {'growth':>7}")
        all_met = True
        for write, nth in CROWDS:
            sizes = [self.crowd(write, nth, count) for count in (few, SCALE * few)]
            self.expect(sizes[1]["TRACE"], SCALE * few * LAUNCHES_PER_FILE)
            for name, args in COMMANDS.items():
                small, large = (self.cpu_seconds(args, traces) for traces in sizes)
                case = f"{write.__name__} {nth.__name__}s, {name}"
                line = f"{case:<26} {small:7.3f} s {large:7.3f} s {large / small:7.1f}"
                all_met &= verdict(line, large <= MAX_GROWTH * small)
        return all_met

    def memory(self, events: int) -> bool:
        """What a file of next to no events takes is the program's own, and is taken off."""
        print(f"\n{'Peak memory, by events':<26} {2 * LAUNCHES_PER_FILE:>9} {events:>9}   bytes")
        all_met = True
        for write in (processes.rocpd, processes.csv, processes.pftrace):
            traces = [
                self.generated(f"launches-{launches}", write, [Process(1000, 0, launches)])
                for launches in (LAUNCHES_PER_FILE, events // 2)
            ]
            self.expect(traces[1], events // 2)
            own, peak = (measure([self.rtl, "summary", it], self.runs).memory_mb for it in traces)
            each = (peak - own) * MB / events
            line = f"{write.__name__:<26} {own:6.0f} MB {peak:6.0f} MB {each:7.0f}"
            all_met &= verdict(line, each <= MAX_BYTES_PER_EVENT)
        return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["growth", "memory"], help="(default: both)")
    parser.add_argument("--rtl", type=Path, required=True, help="the binary")
    parser.add_argument("--processes", type=int, default=200, help="in the smaller folder")
    parser.add_argument("--events", type=int, default=2_000_000, help="kernels and calls")
    parser.add_argument("--runs", type=int, default=3, help="the median of this many counts")
    kept = Path(__file__).resolve().parents[1] / "target/bench"
    parser.add_argument("--folder", type=Path, default=kept, help="keeps generated traces")
    args = parser.parse_args()
    bench = Bench(args.rtl, args.folder, args.runs)
    is_linear = args.only == "memory" or bench.growth(args.processes)
    is_small = args.only == "growth" or bench.memory(args.events)
    return 0 if is_linear and is_small else 1


if __name__ == "__main__":
    sys.exit(main())
