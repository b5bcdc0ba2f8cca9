"""Runs SQLite or DuckDB on a trace, and prints the seconds that its queries took, without start-up."""

import sqlite3
import sys
import time
from importlib.resources import files
from pathlib import Path

KERNEL_TABLE = """
SELECT s.string, count(*), sum(o."end" - o.start), avg(o."end" - o.start),
       min(o."end" - o.start), max(o."end" - o.start)
FROM sqlite_scan($1, 'rocpd_op') o JOIN sqlite_scan($1, 'rocpd_string') s ON s.id = o.description_id
WHERE o.gpuId >= 0 GROUP BY 1 ORDER BY 3 DESC
"""


def with_sqlite(trace: Path) -> float:
    db = sqlite3.connect(f"{trace.resolve().as_uri()}?immutable=1", uri=True)
    start = time.perf_counter()
    db.execute("SELECT * FROM top").fetchall()
    db.execute("SELECT * FROM busy").fetchall()
    return time.perf_counter() - start


def with_duckdb(trace: Path) -> float:
    import duckdb

    folder = files("duckdb_extension_sqlite_scanner") / "extensions" / f"v{duckdb.__version__}"
    db = duckdb.connect()
    db.load_extension(str(folder / "sqlite_scanner.duckdb_extension"))
    db.execute("SET enable_progress_bar = false")
    start = time.perf_counter()
    db.execute(KERNEL_TABLE, [str(trace)]).fetchall()
    return time.perf_counter() - start


if __name__ == "__main__":
    print({"sqlite": with_sqlite, "duckdb": with_duckdb}[sys.argv[1]](Path(sys.argv[2])))
