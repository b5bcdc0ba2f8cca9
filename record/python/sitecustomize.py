"""`rtl trace --torch-labels`: makes each of PyTorch's `record_function` ranges a roctx range too.

Python imports this at start-up in every process of the workload, from `PYTHONPATH`. It imports
nothing heavy itself: it waits until the program imports the modules that it changes.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def bridge_record_function(profiler: Any) -> None:
    import ctypes
    import functools
    from _thread import get_ident

    # Unlike CDLL it keeps the interpreter's lock, which takes longer to hand over than a call.
    process = ctypes.PyDLL(None)
    if not hasattr(process, "roctxRangePushA"):
        return
    push, pop = process.roctxRangePushA, process.roctxRangePop
    label = profiler.record_function
    enter, leave = label.__enter__, label.__exit__
    # As a decorator, one object is entered by many threads, and by each more than once.
    depths: dict[int, int] = {}

    @functools.wraps(enter)
    def entering(self: Any) -> Any:
        entered = enter(self)
        push(str(self.name).encode(errors="replace"))
        depths[get_ident()] = depths.get(get_ident(), 0) + 1
        return entered

    @functools.wraps(leave)
    def leaving(self: Any, *error: Any, **named: Any) -> Any:
        depth = depths.pop(get_ident(), 0)
        if depth > 1:
            depths[get_ident()] = depth - 1
        if depth > 0:
            pop()
        return leave(self, *error, **named)

    label.__enter__, label.__exit__ = entering, leaving


def observe_operators(torch: Any) -> None:
    """Loads `operators.cpp`, which is compiled once for each installation of PyTorch."""
    import ctypes
    import fcntl
    import hashlib
    import subprocess

    installation = f"{torch.__file__} {torch.__version__} {torch.version.git_version}"
    name = f"operators-{hashlib.sha256(installation.encode()).hexdigest()[:16]}.so"
    library, source = os.path.join(HERE, name), os.path.join(HERE, "operators.cpp")
    root = os.path.dirname(torch.__file__)
    # The other ranks wait for the first.
    with open(f"{library}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(library):
            print("rtl: compiling the observer of this PyTorch's operators, once", file=sys.stderr)
            command = [os.environ.get("CXX", "c++"), "-std=c++2a", "-O1", "-w", "-DNDEBUG", source]
            command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
            # conda keeps the headers in its prefix.
            command += [f"-I{root}/include", f"-I{sys.prefix}/include", f"-L{root}/lib"]
            command += ["-shared", "-fPIC", "-ltorch_cpu", "-lc10", "-o", f"{library}.part"]
            try:
                subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=2)
            except (OSError, subprocess.CalledProcessError) as error:
                needs = "a C++ compiler, as c++ or in CXX, and PyTorch's headers"
                raise RuntimeError(f"--torch-operators needs {needs}. {error}") from error
            os.replace(f"{library}.part", library)
    ctypes.PyDLL(library).rtl_observe_operators()


def tell_sglang_to_label(autograd: Any) -> None:
    """SGLang labels its steps only if it believes that PyTorch's profiler is running."""
    is_enabled = autograd._profiler_enabled

    def profiler_enabled() -> bool:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return bool(caller.startswith("sglang.") or is_enabled())

    autograd._profiler_enabled = profiler_enabled


class LabelsOnly:
    """As much of vLLM's profiler as `annotate_profile` uses."""

    is_running = should_annotate = True

    def step(self) -> None:
        pass

    def annotate_context_manager(self, name: str) -> Any:
        return sys.modules["torch.autograd.profiler"].record_function(name)


def tell_vllm_to_label(gpu_worker: Any) -> None:
    """vLLM labels its steps only if its worker has a profiler, so it is lent one for that call."""
    worker = gpu_worker.Worker
    annotate = worker.annotate_profile

    def annotate_profile(self: Any, *arguments: Any, **named: Any) -> Any:
        if getattr(self, "profiler", True) is None:
            self.profiler = LabelsOnly()
            try:
                return annotate(self, *arguments, **named)
            except Exception as error:  # noqa: BLE001 (the program must go on)
                worker.annotate_profile = annotate
                complain("this version of vLLM", error)
            finally:
                self.profiler = None
        return annotate(self, *arguments, **named)

    worker.annotate_profile = annotate_profile


def complain(subject: str, error: Exception) -> None:
    print(f"rtl: cannot get the labels of {subject}: {error}", file=sys.stderr)


class Watcher:
    """An import hook that finds nothing itself, but runs a change after a module has loaded."""

    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self.changes = changes

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        change = self.changes.pop(name, None)
        if change is None:
            return None
        from importlib.util import find_spec

        try:
            spec = find_spec(name)
        finally:
            # A program may only be asking whether the module exists, and import it later.
            self.changes[name] = change
        if spec is not None and spec.loader is not None:
            self.after_loading(spec.loader, name)
        return spec

    def after_loading(self, loader: Any, name: str) -> None:
        load = loader.exec_module

        def exec_module(module: Any) -> None:
            load(module)
            change = self.changes.pop(name, None) if module.__name__ == name else None
            try:
                if change is not None:
                    change(module)
            except Exception as error:  # noqa: BLE001 (the program must go on)
                complain(name, error)

        loader.exec_module = exec_module


def on_sglang(_: Any) -> None:
    # Not before: in other programs, torch.compile should meet PyTorch's own function.
    import importlib

    tell_sglang_to_label(importlib.import_module("torch.autograd"))


def run_the_programs_own() -> None:
    """This file hides any other `sitecustomize`, which must still run, and be importable."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


changes = {
    "torch.autograd.profiler": bridge_record_function,
    "sglang.srt.model_executor.model_runner": on_sglang,
    "vllm.v1.worker.gpu_worker": tell_vllm_to_label,
}
if os.environ.get("RTL_TORCH_OPERATORS"):
    changes["torch"] = observe_operators
sys.meta_path.insert(0, Watcher(changes))
run_the_programs_own()
