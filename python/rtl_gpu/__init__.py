"""GPU traces as Arrow tables.

>>> run = rtl_gpu.open("trace.db", steady=True)
>>> run.sql("SELECT short_name, total_ns FROM kernel_stats").to_pandas()
"""

from __future__ import annotations

import html
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import pyarrow as pa

from ._process import Error, Process, Reply, TraceWarning, shared

if TYPE_CHECKING:
    from typing_extensions import Self

    StrPath = str | os.PathLike[str]

__all__ = ["Error", "Page", "Result", "Run", "TraceWarning", "diff", "open"]


def open(
    *traces: StrPath,
    gpu: int | Iterable[int] | None = None,
    from_: str | int | None = None,
    to: str | int | None = None,
    steps: str | int | None = None,
    marker: str | None = None,
    module: str | None = None,
    only_phase: str | Iterable[str] | None = None,
    steady: bool = False,
    phase: str | Iterable[str] | Mapping[str, str] | None = None,
    rules: StrPath | Iterable[StrPath] | None = None,
    arch: str | None = None,
) -> Run:
    """Reads files and folders as one run, or a stored run as `STORE@RUN`.

    Each keyword is the command line's flag of that name, and a list repeats the flag. `phase` may
    also map names to patterns.
    """
    if isinstance(phase, Mapping):
        phase = [f"{name}={pattern}" for name, pattern in phase.items()]
    flags = _flags(gpu=gpu, from_=from_, to=to, steps=steps, marker=marker, steady=steady)
    flags += _flags(module=module, only_phase=only_phase, phase=phase, rules=rules, arch=arch)
    process = shared()
    paths = [os.path.expanduser(trace) for trace in traces]
    return Run(process, process.ask("open", traces=paths, flags=flags).result)


def diff(
    baseline: Run | StrPath | Sequence[Run | StrPath],
    candidate: Run | StrPath | Sequence[Run | StrPath],
    *,
    fail_above: float | None = None,
    noise_floor: float | None = None,
    by: str | None = None,
    pair: str | Iterable[str] | None = None,
) -> Result:
    """Compares two runs as `rtl diff` does. A list is several recordings of one side.

    The limits are percentages, `by` is `kernel`, `operator` or `region`, and a pair is `OLD=NEW`.
    A failed gate raises nothing: see `gate`.
    """

    def runs(side: Run | StrPath | Sequence[Run | StrPath]) -> list[Run]:
        several = [side] if isinstance(side, (Run, str, os.PathLike)) else side
        return [run if isinstance(run, Run) else open(run) for run in several]

    process, sides = shared(), [runs(baseline), runs(candidate)]
    if any(run._process is not process for side in sides for run in side):
        raise Error("a run is closed; open it again")
    ids = [[run._id for run in side] for side in sides]
    flags = _flags(fail_above=fail_above, noise_floor=noise_floor, by=by, pair=pair)
    return Result(process.ask("diff", sides=ids, flags=flags))


class Run:
    """A run in memory, from `open`. In a notebook it shows its summary."""

    def __init__(self, process: Process, id: int) -> None:
        self._process: Process | None = process
        self._id = id
        self._forget = weakref.finalize(self, process.forget, id)

    def sql(self, query: str) -> pa.Table:
        """The result of a query. Statements before the last may create views, which stay."""
        reply = self._open().ask("sql", run=self._id, query=query)
        return reply.table(reply.result)

    def table(self, name: str) -> pa.Table:
        """A whole table, such as `kernel_stats`.

        The text of `ops`, `calls` and `markers` is dictionary-encoded, so a name is stored once.
        """
        reply = self._open().ask("table", run=self._id, name=name)
        return reply.table(reply.result)

    def tables(self) -> list[str]:
        """The names that `table` and `sql` know."""
        return list(self._open().ask("tables", run=self._id).result)

    def summary(self, limit: int = 20) -> Result:
        """What `rtl summary` says, with `limit` kernels, or all for 0."""
        if limit < 0:
            raise ValueError("limit must be 0 or more")
        return Result(self._open().ask("summary", run=self._id, limit=int(limit)))

    def whatif(
        self,
        *,
        speedup: Mapping[str, float] | None = None,
        roof: Mapping[str, float] | None = None,
        at_limit: bool = False,
        free_host: bool = False,
        balance_ranks: bool = False,
        fix_rank: int | Iterable[int] | None = None,
    ) -> Result:
        """What `rtl whatif` predicts. `speedup` and `roof` map patterns to factors and percentages."""
        pairs = [[f"{k}={v}" for k, v in (it or {}).items()] for it in (speedup, roof)]
        flags = _flags(speedup=pairs[0], roof=pairs[1], at_limit=at_limit, free_host=free_host)
        flags += _flags(balance_ranks=balance_ranks, fix_rank=fix_rank)
        return Result(self._open().ask("whatif", run=self._id, flags=flags))

    @overload
    def report(self, *, redact: bool = False, keep_names: bool = False) -> Page: ...
    @overload
    def report(
        self, output: StrPath, *, redact: bool = False, keep_names: bool = False
    ) -> Path: ...
    def report(
        self, output: StrPath | None = None, *, redact: bool = False, keep_names: bool = False
    ) -> Page | Path:
        """The page of `rtl report`, or the path `output` once it is written there."""
        path = None if output is None else os.path.expanduser(output)
        privacy = {"redact": bool(redact), "keep_names": bool(keep_names)}
        reply = self._open().ask("report", run=self._id, output=path, **privacy)
        return Page(reply.result) if path is None else Path(path)

    def close(self) -> None:
        """Frees the run's memory now. Tables that it gave stay valid."""
        process, self._process = self._process, None
        self._forget()
        if process and process.is_usable():
            process.ask("nothing")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<rtl_gpu.Run {self._id}{'' if self._process else ', closed'}>"

    def _repr_html_(self) -> str | None:
        return self.summary(limit=10)._repr_html_() if self._process else None

    def _open(self) -> Process:
        if self._process is None:
            raise Error("the run is closed")
        return self._process


class Result(Mapping[str, Any]):
    """The members of a command's JSON, with lists of rows as Arrow tables. It prints as text."""

    def __init__(self, reply: Reply) -> None:
        tables = {name: reply.table(at) for name, at in reply.result["tables"].items()}
        self._members: dict[str, Any] = {**reply.result["members"], **tables}
        self._text: str = reply.result["text"]

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(self._text)}</pre>'


class Page(str):
    """A report's HTML. In a notebook it shows as the page."""

    def __repr__(self) -> str:
        return f"<rtl_gpu.Page of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        source = html.escape(self)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def _flags(**given: object) -> list[str]:
    flags = []
    for name, value in given.items():
        flag = "--" + name.strip("_").replace("_", "-")
        if value is True:
            flags.append(flag)
        elif isinstance(value, Iterable) and not isinstance(value, str):
            flags += [f"{flag}={item}" for item in value]
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags
