"""Traces of shapes that the usual one lacks. Each function writes one."""

import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import generate
from generate import EPOCH_NS, STRING_IDS, Row

OPS = 1_000_000
NAMES = 100_000
DEPTH = 100_000
RANKS = 64
KERNEL, MARKER = STRING_IDS["KernelExecution"], STRING_IDS["UserMarker"]
NAME_IDS = [STRING_IDS[name] for name, _, _ in generate.LAYER]
FIRST_FREE_ID = len(STRING_IDS) + 1

# As a tuning run has them: few families, each with very many variants.
FAMILIES = [
    "Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT{0}x16x256_MI16x16x1_SN_GSU{1}_LDSB1.kd",
    "triton_poi_fused_add_mul_{0}{1}",
    "_Z32paged_attention_ll4mi_QKV_kernelIDF16_Li{0}ELi{1}ELi512EEvPKT_.kd",
    "void tuned::gemm_{0}<c10::BFloat16, {1}, true>(c10::BFloat16*, float const*, long)",
]
CALLS_SCHEMA = """
CREATE TABLE rocpd_api (
    id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, start INTEGER, end INTEGER,
    apiName_id INTEGER, args_id INTEGER);
CREATE TABLE rocpd_api_ops (id INTEGER PRIMARY KEY, api_id INTEGER, op_id INTEGER);
"""


def names(path: Path) -> None:
    """100,000 distinct kernel names."""
    texts = [FAMILIES[n % len(FAMILIES)].format(n // 40 + 1, n % 40 // 4) for n in range(NAMES)]

    def renamed() -> Iterator[Row]:
        count = 0
        for row in generate.rows(OPS // 5, seed=1):
            if row[0] >= 0 and row[1] == 0:
                count += 1
                row = (*row[:5], FIRST_FREE_ID + count % NAMES, *row[6:])
            yield row

    generate.store(path, renamed(), texts, copies=5)


def marked(count: int, distinct: bool) -> Iterator[Row]:
    """Each op under a marker of its own."""
    noise = random.Random(1)
    for n in range(count):
        now, name = EPOCH_NS + 20_000 * n, FIRST_FREE_ID + n if distinct else STRING_IDS["decode"]
        end = now + noise.randrange(12_000, 18_000)
        yield 0, 0, None, now + 5000, end, NAME_IDS[n % 5], KERNEL, n + 1
        yield -1, 0, None, now, now + 3000, name, MARKER, n + 1


def markers(path: Path) -> None:
    """A million markers, each with a text of its own."""
    generate.store(path, marked(OPS, distinct=True), (f"request {n}" for n in range(OPS)))


def steps(path: Path) -> None:
    """A million markers, each of which is a step."""
    generate.store(path, marked(OPS // 10, distinct=False), copies=10)


def deep(path: Path) -> None:
    """Markers and calls nested 100,000 deep, with a launch at every level."""
    end = EPOCH_NS + 40_000 * DEPTH
    spans = [(EPOCH_NS + 20_000 * level, end - 100 * level) for level in range(DEPTH)]
    ops = (
        (0, 0, None, start + 5000, start + 15_000, NAME_IDS[level % 5], KERNEL, 0)
        for level, (start, _) in enumerate(spans)
    )
    launch, function = FIRST_FREE_ID, FIRST_FREE_ID + 1
    generate.store(path, ops, ["hipLaunchKernel", "aten::checkpoint"])
    calls = [(start + 2, start + 2000, launch, 0) for start, _ in spans]
    calls += [(start + 1, end - 1, function, 0) for start, end in spans]
    calls += [(start, end, MARKER, STRING_IDS["decode"]) for start, end in spans]
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(CALLS_SCHEMA)
        db.executemany("INSERT INTO rocpd_api VALUES (NULL, 1, 1, ?, ?, ?, ?)", calls)
        db.execute("INSERT INTO rocpd_api_ops SELECT id, id, id FROM rocpd_op")


def ranks(path: Path) -> None:
    """A folder of 64 files, each of one GPU."""
    path.mkdir()
    for rank in range(RANKS):
        rows = generate.rows(2 * OPS // RANKS // 10, seed=rank, gpus=[rank])
        generate.store(path / f"rank{rank}.db", rows, copies=10)


def calls(path: Path) -> None:
    """RPD's own layout, in which each op has a host call, and markers are calls too."""
    generate.store(path, generate.rows(OPS // 5, seed=1), ["hipLaunchKernel"], copies=10)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA journal_mode = OFF;
            {CALLS_SCHEMA}
            INSERT INTO rocpd_api SELECT id, gpuId, gpuId, start - 6000, start - 4000,
                {FIRST_FREE_ID}, 0 FROM rocpd_op WHERE gpuId >= 0;
            INSERT INTO rocpd_api SELECT NULL, gpuId, gpuId, min(start) - 6100, max(start) - 5900,
                {MARKER}, {STRING_IDS["decode"]} FROM rocpd_op WHERE gpuId >= 0
                GROUP BY (roctxId - 1) / {generate.LAYERS + 1};
            DELETE FROM rocpd_op WHERE gpuId < 0;
            INSERT INTO rocpd_api_ops SELECT NULL, id, id FROM rocpd_op;
            ALTER TABLE rocpd_op DROP COLUMN roctxId;
        """)


ALL = [names, markers, steps, deep, ranks, calls]
