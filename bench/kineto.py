"""Writes a large trace in the layout of the PyTorch profiler, with stacks and shapes recorded."""

import random
from pathlib import Path

HEAD = """{
  "schemaVersion": 1,
  "deviceProperties": [
    { "id": 0, "name": "Invented GPU", "computeMajor": 9, "computeMinor": 4 }
  ],
  "baseTimeNanoseconds": 1775078550000000000,
  "traceEvents": ["""
TAIL = """
  { "name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 0 }
  ]
}
"""
LAUNCHES_PER_STEP = 400
FRAMES_PER_LAUNCH = 8
OPS = ["aten::mm", "aten::add", "aten::copy_", "aten::silu", "aten::mul", "aten::index_select"]
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{}<c10::BFloat16>, "
    "std::array<char*, 3ul> >(int, at::native::Functor<c10::BFloat16>, std::array<char*, 3ul>)"
)


def micros(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


def span(category: str, name: str, pid: int, start: int, length: int, args: str) -> str:
    return f"""
  {{
    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {pid}, "tid": {pid},
    "ts": {micros(start)}, "dur": {micros(length)},
    "args": {{
      {args}
    }}
  }},"""


def arrow(phase: str, number: int, pid: int, time: int) -> str:
    return f"""
  {{
    "ph": "{phase}", "id": {number}, "pid": {pid}, "tid": {pid}, "ts": {micros(time)},
    "cat": "ac2g", "name": "ac2g"
  }},"""


def launch(number: int, start: int, length: int) -> str:
    """The Python frames, framework op, call, kernel and arrow of one launch, in 30 microseconds."""
    kind, rows = number % 40, 1 + number // LAUNCHES_PER_STEP % 64
    kernel, ids = KERNEL.format(kind), f'"External id": {number}'
    frames = [
        span(
            "python_function",
            f"torch/nn/modules/module.py({1700 + kind * depth}): _call_impl",
            251,
            start + 100 * depth,
            28_000 - 200 * depth,
            f'"Python parent id": {number + depth}, "Python id": {number}, "Ev Idx": {number}',
        )
        for depth in range(FRAMES_PER_LAUNCH)
    ]
    inputs = (
        f'{ids},"Record function id": 0, "Concrete Inputs": ["", ""], '
        f'"Input type": ["c10::BFloat16", "c10::BFloat16"], "Input Strides": [[4096, 1], [1, 4096]], '
        f'"Input Dims": [[{rows}, 4096], [4096, 1024]], "Ev Idx": {number}'
    )
    shape = f'"correlation": {number}, "grid": [{rows}, 1, 1], "block": [256, 1, 1]'
    called = f'{ids}, "kernel": "{kernel}", "cid": 107, {shape}, "shared memory": 0'
    ran = f'{ids}, "device": 2, "stream": 0, "kind": "Dispatch Kernel", {shape}'
    events = [
        span("cpu_op", OPS[kind % len(OPS)], 251, start + 2_000, 20_000, inputs),
        span("cuda_runtime", "hipLaunchKernel", 251, start + 5_000, 6_000, called),
        arrow("s", number, 251, start + 5_000),
        span("kernel", kernel, 2, start + 15_000, length, ran),
        arrow("f", number, 2, start + 15_000),
    ]
    return "".join(frames + events)


def write(path: Path, size: int) -> None:
    """Stops at the end of the step that takes the file to `size` bytes."""
    lengths, number, now = random.Random(1), 0, 4_909_913_692_199_694
    with path.open("w") as out:
        written = out.write(HEAD)
        while written < size:
            step = LAUNCHES_PER_STEP * 30_000
            events = [span("user_annotation", "step[DECODE bs=32]", 251, now, step, '"Ev Idx": 0')]
            for _ in range(LAUNCHES_PER_STEP):
                number, now = number + 1, now + 30_000
                events.append(launch(number, now - 30_000, lengths.randrange(15_000, 29_000)))
            written += out.write("".join(events))
        out.write(TAIL)
