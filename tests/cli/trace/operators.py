"""Runs operators on the CPU under PyTorch's profiler, and then one that fills memory on the GPU."""

import ctypes
import threading
from ctypes import byref, c_size_t, c_void_p

import torch
from torch.profiler import ProfilerActivity, profile, record_function

process, hip = ctypes.CDLL(None), ctypes.CDLL("libamdhip64.so")
memory, stream, graph, replay = (c_void_p() for _ in range(4))


@torch.library.custom_op("test::fill", mutates_args=())
def fill(tensor: torch.Tensor, value: int) -> None:
    assert hip.hipMemsetD32Async(memory, value, c_size_t(256), stream) == 0


def train():
    layers = torch.nn.Conv2d(3, 4, 3, stride=2), torch.nn.Flatten(), torch.nn.Linear(36, 5)
    out = torch.nn.Sequential(*layers)(torch.ones(2, 3, 8, 8)).to(torch.bfloat16)
    (torch.cat([out, out[:1]]).softmax(-1) * 0.5).add(out[0], alpha=2.0).sum().backward()


profiler = profile(activities=[ProfilerActivity.CPU], record_shapes=True)
with profiler, record_function("profiled"):
    train()
profiler.export_chrome_trace("profile.json")

# Tensors without plain sizes.
process.roctxProfilerPause(0)
torch.compile(torch.sin, backend="eager", dynamic=True)(torch.ones(7))
torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).sin()

assert hip.hipMalloc(byref(memory), c_size_t(1024)) == 0
assert hip.hipStreamCreate(byref(stream)) == 0
assert hip.hipStreamBeginCapture(stream, 0) == 0
with record_function("mlp"):
    fill(torch.ones(32, 64, dtype=torch.float16), 1)
assert hip.hipStreamEndCapture(stream, byref(graph)) == 0
assert hip.hipGraphInstantiate(byref(replay), graph, None, None, c_size_t(0)) == 0
process.roctxProfilerResume(0)

thread = threading.Thread(target=fill, args=[torch.ones(8), 2])
thread.start()
thread.join()
with record_function("decode"):
    assert hip.hipGraphLaunch(replay, stream) == 0
assert hip.hipStreamSynchronize(stream) == 0
