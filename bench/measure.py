"""Runs a command several times, and takes its median time and its peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MB = 1e6


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    memory_mb: float
    output_mb: float


def measure(command: Sequence[str | Path], runs: int, times_itself: bool = False) -> Measurement:
    """OUT/ in an argument is a scratch folder. A command that times itself prints its seconds."""
    results = [once(command, times_itself) for _ in range(runs)]
    return Measurement(
        statistics.median(result.seconds for result in results),
        statistics.median(result.cpu_seconds for result in results),
        max(result.memory_mb for result in results),
        results[0].output_mb,
    )


def once(command: Sequence[str | Path], times_itself: bool) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as printed:
        args = [str(arg).replace("OUT/", f"{scratch}/") for arg in command]
        start = time.perf_counter()
        process = subprocess.Popen(args, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        if process.returncode != 0:
            sys.exit(f"{printed.read()[-2000:]}status {process.returncode}: {' '.join(args)}")
        if times_itself:
            seconds = float(printed.read().split()[-1])
        output = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Measurement(seconds, cpu_seconds, usage.ru_maxrss * 1024 / MB, output / MB)


def verdict(line: str, met: bool) -> bool:
    """Prints a result, marked if it misses its target."""
    print(f"{line}  {'' if met else 'MISSED'}".rstrip(), flush=True)
    return met


def warm(path: Path) -> None:
    """Brings a file, or the files of a folder, into the page cache."""
    for name in path.iterdir() if path.is_dir() else [path]:
        with name.open("rb") as file:
            while file.read(1 << 20):
                pass
