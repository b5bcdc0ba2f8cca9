"""Uses `record_function` in each of its ways, and knows nothing of rtl."""

import builtins
import contextlib
import multiprocessing

import torch
from torch.profiler import record_function


@record_function("decorated")
def recurse(depth):
    return recurse(depth - 1) if depth else torch.ones(2)


def labelled(tensor):
    with record_function("inside a graph"):
        return tensor + 1


def work(name):
    assert builtins.CUSTOMISED
    with record_function(name):
        pass


def engines():
    from sglang.srt.model_executor import model_runner
    from vllm.v1.worker.gpu_worker import Worker

    model_runner.forward()
    worker = Worker()
    with worker.annotate_profile("execute_context_1(9)_generation_0(0)"):
        assert worker.profiler is None and not torch.autograd._profiler_enabled()


if __name__ == "__main__":
    with record_function("outer é"):
        ones = recurse(1)
    with contextlib.suppress(KeyError), record_function("raises"):
        raise KeyError
    assert torch.jit.script(labelled)(ones).sum() == 4
    with record_function("compiled"):
        assert torch.compile(labelled, backend="eager", fullgraph=True)(ones).sum() == 4
    cpu = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=cpu, acc_events=True) as profile:
        work("profiled")
    assert "profiled" in [event.name for event in profile.events()]
    engines()
    for method in ["fork", "spawn"]:
        worker = multiprocessing.get_context(method).Process(target=work, args=[method])
        worker.start()
        worker.join()
        assert worker.exitcode == 0
