"""The `rtl` process that holds the open runs. `src/commands/pipe.rs` has the protocol."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import threading
import warnings
import weakref
from contextlib import suppress
from importlib import metadata
from typing import Any

import pyarrow as pa


class Error(Exception):
    """What `rtl` would print after `error:`."""


class TraceWarning(UserWarning):
    """What `rtl` would print after `warning:`."""


class Reply:
    def __init__(self, result: Any, paths: list[str]) -> None:
        self.result = result
        self._pages = []
        for path in paths:
            with pa.memory_map(path) as file:
                self._pages.append(file.read_buffer())

    def table(self, streams: list[tuple[int, int, int, int, list[int]]]) -> pa.Table:
        """Its arrays are the shared pages themselves, which last as long as any of them does."""
        parts: list[pa.Table] = []
        for file, offset, length, rows, as_in_first in streams:
            part = pa.ipc.open_stream(self._pages[file].slice(offset, length)).read_all()
            if as_in_first:
                columns, first = part.columns, parts[0].slice(0, rows)
                for column in as_in_first:
                    columns.insert(column, first.column(column))
                part = pa.Table.from_arrays(columns, schema=first.schema)
            parts.append(part)
        return pa.concat_tables(parts).unify_dictionaries()


class Process:
    """It ends when the last run that refers to it is gone."""

    def __init__(self) -> None:
        # In a session of its own, Ctrl+C in a terminal does not reach it.
        self._child = subprocess.Popen(
            [_binary(), "pipe"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._ids = itertools.count(1)
        self._turn = threading.Lock()
        self._closed: list[int] = []
        weakref.finalize(self, _end, self._child, self._owner)

    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._child.poll() is None

    def forget(self, run: int) -> None:
        """Safe in a finaliser. The run's memory is freed at the next request."""
        self._closed.append(run)

    def ask(self, action: str, **arguments: object) -> Reply:
        if self._owner != os.getpid():
            raise Error("a run cannot be used after a fork; open it in this process")
        with self._turn:
            closed = [self._closed.pop() for _ in range(len(self._closed))]
            request = {"id": next(self._ids), "do": action, "folder": os.getcwd(), "closed": closed}
            # What is not UTF-8 fails here, before the process could choke on it.
            line = json.dumps({**request, **arguments}, ensure_ascii=False).encode()
            try:
                self._send(line)
                said = self._receive(request["id"])
                reply = None if "error" in said else Reply(said["result"], said["files"])
            finally:
                # After Ctrl+C, this stops the query.
                self._send(b"")
        for warning in dict.fromkeys(said["warnings"]):
            warnings.warn(warning, TraceWarning, stacklevel=3)
        if reply is None:
            raise Error(said["error"])
        return reply

    def _send(self, line: bytes) -> None:
        assert self._child.stdin
        # Reading the reply finds that the process has ended.
        with suppress(BrokenPipeError):
            self._child.stdin.write(line + b"\n")
            self._child.stdin.flush()

    def _receive(self, wanted: object) -> Any:
        assert self._child.stdout
        for line in self._child.stdout:
            # Replies to interrupted requests come late, or are read in part.
            with suppress(ValueError):
                reply = json.loads(line)
                if isinstance(reply, dict) and reply.get("id") == wanted:
                    return reply
        status = self._child.wait()
        cause = "was killed, perhaps for want of memory" if status == -9 else f"ended ({status})"
        raise Error(f"the rtl process {cause}; open the run again")


_current: weakref.ref[Process] | None = None
_starting = threading.Lock()


def shared() -> Process:
    """Runs share a process, so that they can be compared."""
    global _current
    with _starting:
        process = _current() if _current else None
        if process is None or not process.is_usable():
            process = Process()
            _current = weakref.ref(process)
        return process


def _end(child: subprocess.Popen[bytes], owner: int) -> None:
    if owner == os.getpid():
        # A fork may hold its stdin open. On this signal it removes its temporary files.
        child.terminate()
        child.communicate()


def _binary() -> str:
    if named := os.environ.get("RTL_BINARY"):
        return named
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("rtl-gpu") or []:
            if file.name == "rtl":
                return str(file.locate())
    raise Error("the program rtl is missing: install the wheel rtl-gpu, or set RTL_BINARY")
