#!/usr/bin/env python3
"""Measures what librtl.so costs the host, on the real HSA runtime and the simulated driver.

Exits with status 1 if a target is missed. It says nothing of the cost on a GPU.
"""

import argparse
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import MB, verdict

ROOT = Path(__file__).resolve().parent.parent
BUILT = ROOT / "target" / "bench" / "capture"


@dataclass(frozen=True)
class Case:
    name: str
    # A scenario of capture/tests/programs/overhead.c.
    scenario: str
    max_added_ns: float | None
    mode: str = "hip"
    # How long the GPU takes for each kernel.
    kernel_ns: int = 2000


CASES = [
    # The call is a second record, and is allowed as much as the dispatch.
    Case("dispatch and its HIP call", "dispatch", 2 * 250),
    Case("  with its own signal", "signalled", 2 * 250),
    Case("  in a flood", "dispatch", None, kernel_ns=0),
    Case("dispatch alone, in a flood", "dispatch", 250, "standard", kernel_ns=0),
    Case("  with its own signal", "signalled", 250, "standard", kernel_ns=0),
    Case("roctx call", "roctx", 100),
]
TIMED_COUNT = 200_000
LONG_COUNT = 10_000_000
# One mapped chunk of the spool comes and goes, and so does a full pool of signals.
MAX_GROWTH_MB = 4.0
MAX_LOST_MS = 100


def environment_for(library: Path | None, spool: str) -> dict[str, str]:
    loading = {"LD_PRELOAD": str(library), "HSA_TOOLS_LIB": str(library)} if library else {}
    return os.environ | loading | {"RTL_SPOOL": spool}


def run(case: Case, count: int, library: Path | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=BUILT) as spool:
        environment = environment_for(library, spool)
        environment |= {"RTL_MODE": case.mode, "SIMULATOR_KERNEL_NS": str(case.kernel_ns)}
        command = [str(BUILT / "simulate"), str(BUILT / "overhead"), case.scenario, str(count)]
        figures: dict[str, float] = json.loads(subprocess.check_output(command, env=environment))
        recorded = sum(file.stat().st_size for file in Path(spool).iterdir())
    with_calls = case.mode == "hip" and case.scenario != "roctx"
    if library and recorded < (128 if with_calls else 32) * count:
        sys.exit(f"{case.name}: the library recorded too little for its time to mean anything")
    return figures


def report(case: Case, library: Path, runs: int) -> bool:
    """The machine's speed drifts, so a traced run is compared with the untraced one before it."""
    pairs = [(run(case, TIMED_COUNT, None), run(case, TIMED_COUNT, library)) for _ in range(runs)]
    untraced = statistics.median(plain["ns"] for plain, _ in pairs)
    added, cpu, collector = (
        statistics.median(traced[figure] - plain[figure] for plain, traced in pairs)
        for figure in ("ns", "cpu_ns", "collector_ns")
    )
    target = f"{case.max_added_ns} ns" if case.max_added_ns else ""
    row = f"{untraced:6.0f} ns {added:6.0f} ns {target:>9} {cpu:6.0f} ns {collector:6.0f} ns"
    return verdict(f"{case.name:<30}{row}", added <= (case.max_added_ns or added))


def kernel_ends(spool: bytes) -> Iterator[int]:
    """Reads the format of capture/spool/src/layout.rs."""
    (chunk_bytes,) = struct.unpack_from("<I", spool, 12)
    for chunk in range(4096, len(spool), chunk_bytes):
        at = chunk + 32
        while at < len(spool) and spool[at]:
            kind, slots, end = struct.unpack_from("<BxH12xQ", spool, at)
            if kind == 5:
                yield end
            at += 32 * slots


def lost_to_a_kill_ms(library: Path) -> float:
    """How long before SIGKILL the oldest kernel that is missing from the spool had ended."""
    with tempfile.TemporaryDirectory(dir=BUILT) as folder:
        log = Path(folder, "log")
        environment = environment_for(library, folder) | {"SIMULATOR_LOG": str(log)}
        command = [str(BUILT / "simulate"), str(BUILT / "queues"), "endless"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as program:
            assert program.stdout
            for _ in range(100):
                program.stdout.readline()
            program.kill()
            killed = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        lines = [line.split("\t") for line in log.read_text().split("\n")[:-1]]
        # The program's kernels are 1 wide; the runtime has its own.
        ran = {int(line[7]) for line in lines if line[0] == "kernel" and line[5] == "1"}
        (spool,) = Path(folder).glob("*.spool")
        if not ran:
            sys.exit("the simulator ran no kernels")
        missing = ran - set(kernel_ends(spool.read_bytes()))
    return (killed - min(missing, default=killed)) / 1e6


def build_library() -> Path:
    """Builds the library as the binary embeds it, by running the build script alone."""
    script = BUILT / "build-script"
    subprocess.run(["rustc", "--edition=2024", "build.rs", "-o", script], cwd=ROOT, check=True)
    environment = os.environ | {"OUT_DIR": str(BUILT), "TARGET": "x86_64-unknown-linux-gnu"}
    subprocess.check_output([script], cwd=ROOT, env=environment)
    return BUILT / "librtl.so"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="the median of this many pairs")
    parser.add_argument("--library", type=Path, help="librtl.so (default: a new build)")
    args = parser.parse_args()

    subprocess.run(["make", "-sC", ROOT / "capture/tests", f"OUT={BUILT}", "hsa"], check=True)
    library = args.library.resolve() if args.library else build_library()
    print(f"librtl.so: {library.stat().st_size / MB:.2f} MB, {os.cpu_count()} cores")
    print(f"{'':<30}{'untraced':>9} {'added':>9} {'target':>9} {'own CPU':>9} {'collector':>9}")
    met = [report(case, library, args.runs) for case in CASES]

    growth = (
        run(Case("long", "dispatch", None, kernel_ns=0), LONG_COUNT, library)["growth_bytes"] / MB
    )
    finding = f"memory grows {growth:.2f} MB from dispatch 1M to dispatch 10M"
    met.append(verdict(finding, growth <= MAX_GROWTH_MB))
    lost = max(lost_to_a_kill_ms(library) for _ in range(args.runs))
    met.append(verdict(f"SIGKILL loses the kernels of the last {lost:.1f} ms", lost <= MAX_LOST_MS))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
