"""Writes the benchmark's input: tensor-parallel inference, in rocm-trace-lite's dialect."""

import random
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

GPUS = 8
LAYERS = 16
STEPS_PER_PREFILL = 32
PREFILL_SLOWDOWN = 12
# Above 2**53, where a detour through a float shows.
EPOCH_NS = 2**53 + 1
# Python simulates about this many ops. SQLite repeats them, which is several times as quick.
SIMULATED_OPS = 200_000

# Name, queue, and typical duration in a decode step.
LAYER = [
    ("void vllm::fused_add_rms_norm_kernel<c10::BFloat16, 8>(c10::BFloat16*, float, int)", 0, 5200),
    ("Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT32x16x256_MI16x16x1_SN_LDSB1.kd", 0, 14_000),
    ("_Z32paged_attention_ll4mi_QKV_kernelIDF16_Li16ELi128ELi512EEvPKT_.kd", 0, 27_000),
    ("void vllm::scaled_fp8_quant_kernel<c10::BFloat16>(char*, float const*, long)", 0, 4100),
    ("aiter::fmoe_bf16_pertokenFp8_g1u1_silu_32x512", 0, 83_000),
    ("ncclDevKernel_Generic_2", 1, 19_000),
]
STRINGS = ["KernelExecution", "UserMarker", "prefill", "decode"]
STRINGS += [f"layer_{layer}" for layer in range(LAYERS)] + [name for name, _, _ in LAYER]
STRING_IDS = {text: number for number, text in enumerate(STRINGS, start=1)}

SCHEMA = """
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_op (
    id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER, sequenceId INTEGER,
    completionSignal TEXT, start INTEGER, end INTEGER, description_id INTEGER, opType_id INTEGER,
    roctxId INTEGER);
CREATE VIEW top AS
    SELECT s.string AS Name, count(*) AS Calls, sum(o.end - o.start) AS TotalNs,
           avg(o.end - o.start) AS AvgNs, min(o.end - o.start) AS MinNs,
           max(o.end - o.start) AS MaxNs,
           100.0 * sum(o.end - o.start)
               / (SELECT sum(end - start) FROM rocpd_op WHERE gpuId >= 0) AS Pct
    FROM rocpd_op o JOIN rocpd_string s ON s.id = o.description_id
    WHERE o.gpuId >= 0 GROUP BY Name ORDER BY TotalNs DESC;
CREATE VIEW busy AS
    SELECT gpuId, 100.0 * sum(end - start) / (max(end) - min(start)) AS utilization_pct,
           count(*) AS ops, sum(end - start) AS busy_ns, max(end) - min(start) AS wall_ns
    FROM rocpd_op WHERE gpuId >= 0 GROUP BY gpuId;
"""

Row = tuple[int, int, str | None, int, int, int, int, int]


def marker(name: str, start: int, end: int, roctx_id: int) -> Row:
    return -1, 0, None, start, end, STRING_IDS[name], STRING_IDS["UserMarker"], roctx_id


def rows(ops: int, seed: int, gpus: Sequence[int] = range(GPUS)) -> Iterator[Row]:
    noise = random.Random(seed)
    now, roctx_id = EPOCH_NS, 0
    for step in range(ops // (len(gpus) * LAYERS * len(LAYER))):
        phase = "decode" if step % STEPS_PER_PREFILL else "prefill"
        scale = PREFILL_SLOWDOWN if phase == "prefill" else 1
        step_end = now
        for gpu in gpus:
            roctx_id += 1
            step_id, host, device = roctx_id, now + gpu, now + 8000
            for layer in range(LAYERS):
                roctx_id += 1
                for name, queue, typical in LAYER:
                    end = device + int(typical * scale * noise.uniform(0.85, 1.15))
                    shape = f"hwq=0x7e51{gpu:02x}{queue:02x}0000 wg=512,1,1 grid=155648,1,1"
                    names = STRING_IDS[name], STRING_IDS["KernelExecution"]
                    yield gpu, queue, shape, device, end, *names, roctx_id
                    device = end - 3000 if queue else end + 800
                yield marker(f"layer_{layer}", host + 100, host + 20_000, roctx_id)
                host += 20_100
            yield marker(phase, now + gpu, host, step_id)
            step_end = max(step_end, device)
        now = step_end + 100_000


def write(path: Path, ops: int, seed: int) -> None:
    copies = -(-ops // SIMULATED_OPS)
    store(path, rows(ops // copies, seed), copies=copies)


def store(path: Path, ops: Iterable[Row], texts: Iterable[str] = (), copies: int = 1) -> None:
    """`texts` follow STRINGS. Each copy of `ops` follows the last, with slightly other durations."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + SCHEMA)
        db.executemany("INSERT INTO rocpd_string VALUES (NULL, ?)", zip(chain(STRINGS, texts)))
        db.executemany("INSERT INTO rocpd_op VALUES (NULL, ?, ?, 0, ?, ?, ?, ?, ?, ?)", ops)
        extent = "SELECT max(end) - min(start) + 100000, max(roctxId), max(id) FROM rocpd_op"
        period, markers, last = db.execute(extent).fetchone()
        for copy in range(1, copies):
            db.execute(f"""
                INSERT INTO rocpd_op
                SELECT NULL, gpuId, queueId, 0, completionSignal, start + {copy * period},
                       end + {copy * period} - (gpuId >= 0) * (id * {copy} % 251),
                       description_id, opType_id, roctxId + {copy * markers}
                FROM rocpd_op WHERE id <= {last}
            """)
