#!/usr/bin/env python3
"""The memory suite: runs rtl on a trace that is larger than the memory that it is given.

Each command runs without a limit; under `ulimit -d` and `-m`, where rtl goes on in TMPDIR; and under
`ulimit -v`, where it cannot. Under `-m`, as in a container, no allocation fails. Exits with status 1
if an answer differs, if the resident memory passes the limit, or if a command fails in any way but a
prompt refusal under `ulimit -v`.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import MB, warm

LIMITS = {"none": None, "ulimit -d": "--data", "ulimit -m": "--rss", "ulimit -v": "--as"}
MAX_REFUSAL_SECONDS = 1
BY_PHASE = "SELECT phase, short_name, sum(duration_ns) FROM ops GROUP BY 1, 2 ORDER BY 1, 2"
BY_OP = "SELECT count(*), sum(ns) FROM (SELECT sum(duration_ns) ns FROM ops GROUP BY id, start_ns)"


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    seconds: float
    memory_mb: float
    # The folder that it ran in.
    folder: Path


def printed(outcome: Outcome) -> object:
    return outcome.stdout


def kernels(outcome: Outcome) -> object:
    """Selecting while reading leaves these as they are."""
    summary = json.loads(outcome.stdout)
    return [summary[table] for table in ["overview", "kernel_stats", "gpu_time"]]


def files(pattern: str, outcome: Outcome) -> object:
    """Their content. Only the table `runs` differs from one `store add` to the next."""
    paths = [path for path in outcome.folder.glob(pattern) if "runs" not in path.parts]
    return outcome.stdout, sorted(map(digest, paths))


def digest(path: Path) -> bytes:
    """Without holding the file: a child's peak memory starts from this process's."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@dataclass(frozen=True)
class Case:
    name: str
    # TRACE stands for the input, and STORE for the store that was made without a limit.
    args: list[str]
    answer: Callable[[Outcome], object] = printed
    may_be_refused: bool = False


SUMMARY = ["summary", "TRACE", "--format", "json"]
EXPORT = ["convert", "TRACE", "--parquet", "-o", "tables"]
CASES = [
    Case("summary", SUMMARY, may_be_refused=True),
    Case("one GPU", [*SUMMARY, "--gpu", "3"], kernels),
    Case("a tenth", [*SUMMARY, "--from", "45%", "--to", "55%"], kernels),
    Case("Parquet", EXPORT, partial(files, "tables/*"), may_be_refused=True),
    Case("store add", ["store", "add", "s", "TRACE"], partial(files, "s/t*/**/*.parquet"), True),
    Case("SQL by phase", ["sql", "STORE", "-c", BY_PHASE]),
    Case("SQL by op", ["sql", "STORE", "-c", BY_OP]),
]


def run(command: list[str | Path], folder: Path, limit: str | None, size: int) -> Outcome:
    folder.mkdir(parents=True)
    command = ["prlimit", f"{limit}={size}", *command] if limit else command
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        memory_mb = usage.ru_maxrss * 1024 / MB
        return Outcome(process.returncode, out.read(), err.read(), seconds, memory_mb, folder)


def judge(case: Case, outcome: Outcome, expected: object, limit: str) -> tuple[str, bool]:
    if "this trace needs about" in outcome.stderr:
        is_prompt = outcome.status == 1 and outcome.seconds <= MAX_REFUSAL_SECONDS
        return "refused", is_prompt and case.may_be_refused and limit == "ulimit -v"
    if outcome.status != 0:
        return f"status {outcome.status}: {outcome.stderr[-300:]}", False
    if case.answer(outcome) != expected:
        return "another answer", False
    ways = {"kept on disk": ", on disk", "selected_while_reading": ", selected while reading"}
    return "same" + "".join(way for sign, way in ways.items() if sign in outcome.stderr), True


def memory(rtl: Path, trace: Path, limit_mb: int) -> bool:
    warm(trace)
    print(f"{trace.name}, {trace.stat().st_size / MB:.0f} MB, within {limit_mb} MB")
    all_met = True
    with tempfile.TemporaryDirectory() as scratch:
        names = {"TRACE": trace, "STORE": Path(scratch, "store add", "none", "s")}
        for case in CASES:
            command = [rtl, *(names.get(arg, arg) for arg in case.args)]
            for name, limit in LIMITS.items():
                outcome = run(command, Path(scratch, case.name, name), limit, int(limit_mb * MB))
                if limit is None:
                    if outcome.status != 0:
                        sys.exit(f"{outcome.stderr}status {outcome.status}: {case.name}")
                    expected, verdict, met = case.answer(outcome), "", True
                else:
                    verdict, met = judge(case, outcome, expected, name)
                    met &= outcome.memory_mb <= limit_mb
                all_met &= met
                figures = f"{outcome.seconds:7.2f} s {outcome.memory_mb:6.0f} MB"
                line = f"{case.name:<13} {name:<10} {figures}  {verdict}  {'' if met else 'MISSED'}"
                print(line.rstrip(), flush=True)
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="such as bench/run.py's ops-20000000.db")
    parser.add_argument("--rtl", type=Path, required=True, help="the binary")
    parser.add_argument("--limit-mb", type=int, default=1000, help="the memory that it is given")
    args = parser.parse_args()
    return 0 if memory(args.rtl.resolve(), args.trace.resolve(), args.limit_mb) else 1


if __name__ == "__main__":
    sys.exit(main())
