"""Writes what one process did, as PyTorch's profiler and rocprofv3 would have saved it."""

import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import kineto
from generate import GPUS, LAYER

BOOT_NS = 1_550_151_853_029_637
LAUNCH_NS, CALL_NS = 100_000, 6000
LAUNCHES_PER_STEP = 2 * len(LAYER)
NAMES = [name.removesuffix(".kd") for name, _, _ in LAYER]


class Launch(NamedTuple):
    number: int
    kernel: int
    call: int
    start: int
    end: int


@dataclass(frozen=True)
class Process:
    pid: int
    gpu: int
    launches: int
    # How many of its own length go by before it starts.
    turn: int = 0
    seed: int = 0

    @property
    def span(self) -> range:
        length = self.launches * LAUNCH_NS
        return range(BOOT_NS + 2 * self.turn * length, BOOT_NS + (2 * self.turn + 1) * length)

    def __iter__(self) -> Iterator[Launch]:
        noise = random.Random(repr(self))
        for n, now in enumerate(self.span[::LAUNCH_NS]):
            call, kernel = now + noise.randrange(2000), n % len(LAYER)
            # All ranks leave a collective together.
            end = now + 10_000 + LAYER[kernel][2] + noise.randrange(2000)
            yield Launch(n + 1, kernel, call, call + 8000, end)


def pytorch(folder: Path, process: Process) -> None:
    pid, gpu, span = process.pid, process.gpu, process.span
    events = [kineto.span("Trace", "PyTorch Profiler (0)", 0, span.start, len(span), "")]
    events[0] = events[0].replace('"pid": 0', '"pid": "Spans"')
    for number, kernel, call, start, end in process:
        ids = f'"External id": {number}, "correlation": {number}'
        if number % LAUNCHES_PER_STEP == 1:
            step, length = f"ProfilerStep#{number}", LAUNCHES_PER_STEP * LAUNCH_NS - 5000
            events.append(kineto.span("user_annotation", step, pid, call - 900, length, ""))
        ran = f'{ids}, "device": {gpu}, "stream": 0'
        events += [
            kineto.span("cpu_op", kineto.OPS[kernel], pid, call - 500, CALL_NS + 1000, ids),
            kineto.span("cuda_runtime", "hipLaunchKernel", pid, call, CALL_NS, ids),
            kineto.span("kernel", NAMES[kernel], gpu, start, end - start, ran),
        ]
    head = kineto.HEAD.replace("{", f'{{ "host_name": "node{pid // GPUS}",', 1)
    path = folder / f"{pid}.{process.turn}.pt.trace.json"
    path.write_text(head + "".join(events) + kineto.TAIL)


AGENTS = (
    "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Location_Id,Domain,Name,Product_Name\n"
    + "".join(f"{gpu},{gpu},GPU,304,{256 * gpu},0,gfx942,Invented GPU\n" for gpu in range(GPUS))
)
KERNEL_COLUMNS = (
    "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,"
    "End_Timestamp,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,"
    "Grid_Size_Z\n"
)
CALL_COLUMNS = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"


def csv(folder: Path, process: Process) -> None:
    pid = process.pid
    (folder / f"{pid}_agent_info.csv").write_text(AGENTS)
    with (
        (folder / f"{pid}_kernel_trace.csv").open("w") as kernels,
        (folder / f"{pid}_hip_api_trace.csv").open("w") as calls,
    ):
        kernels.write(KERNEL_COLUMNS)
        calls.write(CALL_COLUMNS)
        for n, kernel, call, start, end in process:
            kernels.write(
                f'KERNEL_DISPATCH,Agent {process.gpu},1,{pid},{n},"{NAMES[kernel]}",{n},'
                f"{start},{end},256,1,1,77824,1,1\n"
            )
            calls.write(
                f"HIP_RUNTIME_API_EXT,hipLaunchKernel,{pid},{pid},{n},{call},{call + CALL_NS}\n"
            )


ROCPD = """
PRAGMA journal_mode = OFF;
CREATE TABLE rocpd_string_a (id INTEGER PRIMARY KEY, string);
INSERT INTO rocpd_string_a VALUES
    (1, 'HIP_RUNTIME_API_EXT'), (2, 'KERNEL_DISPATCH'), (3, 'hipLaunchKernel');
CREATE TABLE rocpd_info_process_a AS SELECT 1 AS id, {pid} AS pid;
CREATE TABLE rocpd_info_thread_a AS SELECT 1 AS id, {pid} AS tid;
CREATE TABLE rocpd_info_agent_a AS SELECT 1 AS id, 'GPU' AS type, {gpu} AS type_index;
CREATE TABLE rocpd_event_a AS
    SELECT n AS id, 1 AS category_id, n AS stack_id, '{{}}' AS extdata FROM launch
    UNION ALL SELECT {launches} + n, 2, n, '{{}}' FROM launch;
CREATE TABLE rocpd_region_a AS
    SELECT n AS id, 1 AS pid, 1 AS tid, call AS start, call + {call_ns} AS end, 3 AS name_id,
           n AS event_id FROM launch;
CREATE TABLE rocpd_arg_a AS
    WITH arg (name, prefix, kinds) AS (VALUES
        ('function_address', '0x7fe9482a1', 6), ('numBlocks', '{{z=1, y=1, x=', 96),
        ('dimBlocks', '{{z=1, y=1, x=', 6), ('args', '0x7ffd6b3c', 96), ('stream', '0x', 1))
    SELECT n AS event_id, name, prefix || (1000 + n % kinds) AS value FROM launch CROSS JOIN arg;
CREATE TABLE rocpd_kernel_dispatch_a AS
    SELECT n AS id, 1 AS pid, 1 AS tid, 1 AS agent_id, kernel AS kernel_id, n AS dispatch_id,
           1 AS queue_id, start, end, 256 AS workgroup_size_x, 1 AS workgroup_size_y,
           1 AS workgroup_size_z, 77824 AS grid_size_x, 1 AS grid_size_y, 1 AS grid_size_z,
           {launches} + n AS event_id FROM launch;
"""


def rocpd(folder: Path, process: Process) -> None:
    with closing(sqlite3.connect(folder / f"{process.pid}_results.db")) as db:
        db.execute("CREATE TEMPORARY TABLE launch (n, kernel, call, start, end)")
        db.executemany("INSERT INTO launch VALUES (?, ?, ?, ?, ?)", process)
        db.execute("CREATE TABLE rocpd_info_kernel_symbol_a (id, display_name)")
        db.executemany("INSERT INTO rocpd_info_kernel_symbol_a VALUES (?, ?)", enumerate(NAMES))
        db.executescript(ROCPD.format(call_ns=CALL_NS, **vars(process)))


def varint(value: int) -> bytes:
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    return bytes(digits) + bytes([value])


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def pftrace(folder: Path, process: Process) -> None:
    """As in rocprofv3's, a slice is two packets, and has both a flow and a `corr_id`."""

    def packet(fields: bytes) -> bytes:
        return field(1, fields + field(10, 2))

    def interned(number: int, texts: list[str]) -> bytes:
        pairs = enumerate(texts, start=1)
        return b"".join(field(number, field(1, n) + field(2, text.encode())) for n, text in pairs)

    def argument(name: int, value: int) -> bytes:
        return field(4, field(1, name) + field(3, value))

    texts = interned(1, ["hip_api", "kernel_dispatch"]) + interned(2, [*NAMES, "hipLaunchKernel"])
    texts += interned(3, ["corr_id", "tid", "agent", "queue", "grid_size", "workgroup_size"])
    thread = field(1, 1) + field(4, field(1, process.pid) + field(2, process.pid))
    queue = field(1, 2) + field(2, b"COMPUTE AGENT [0] QUEUE [1] (GPU)") + field(5, 1)
    called = field(9, 1) + field(11, 1) + field(3, 1) + argument(2, process.pid)
    ran = field(9, 1) + field(11, 2) + field(3, 2) + argument(3, process.gpu) + argument(4, 1)
    ran += argument(5, 77824) + argument(6, 256)
    ends = [field(11, field(9, 2) + field(11, track)) for track in (1, 2)]
    with (folder / f"{process.pid}_results.pftrace").open("wb") as out:
        out.write(packet(field(60, thread)) + packet(field(60, queue)) + packet(field(12, texts)))
        for n, kernel, call, start, end in process:
            link = argument(1, n) + varint(47 << 3 | 1) + n.to_bytes(8, "little")
            out.write(packet(field(8, call) + field(11, called + field(10, len(NAMES) + 1) + link)))
            out.write(packet(field(8, call + CALL_NS) + ends[0]))
            out.write(packet(field(8, start) + field(11, ran + field(10, kernel + 1) + link)))
            out.write(packet(field(8, end) + ends[1]))
