"""The GPU work of `rtl doctor`. HIP does fills with kernels, so it needs no compiler."""

from __future__ import annotations

import ctypes
import hashlib
import json
import sys
import time
from ctypes import byref, c_size_t, c_void_p

SLOTS = 256
WORDS = 256
ROUNDS = 20
REPLAYS = 10
BYTES = SLOTS * WORDS * 4
DEVICE_TO_HOST = 2


class Gpu:
    def __init__(self, library: str) -> None:
        self.hip = ctypes.CDLL(library)
        count = ctypes.c_int()
        if self.hip.hipGetDeviceCount(byref(count)) != 0 or count.value == 0:
            sys.exit("HIP finds no GPU")
        self.memory, self.stream = c_void_p(), c_void_p()
        self.call("hipMalloc", byref(self.memory), c_size_t(BYTES))
        self.call("hipStreamCreate", byref(self.stream))
        self.slots = [c_void_p((self.memory.value or 0) + n * WORDS * 4) for n in range(SLOTS)]

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.hip, function)(*arguments)
        if status != 0:
            sys.exit(f"{function} failed with error {status}")

    def fill(self, first_value: int) -> None:
        words = c_size_t(WORDS)
        for value, slot in enumerate(self.slots, first_value):
            self.call("hipMemsetD32Async", slot, value, words, self.stream)

    def wait(self) -> None:
        self.call("hipStreamSynchronize", self.stream)

    def graph_of_fill(self, first_value: int) -> c_void_p:
        graph, runnable = c_void_p(), c_void_p()
        self.call("hipStreamBeginCapture", self.stream, 0)
        self.fill(first_value)
        self.call("hipStreamEndCapture", self.stream, byref(graph))
        self.call("hipGraphInstantiate", byref(runnable), graph, None, None, c_size_t(0))
        return runnable

    def read(self) -> list[int]:
        words = (ctypes.c_uint32 * (SLOTS * WORDS))()
        self.call("hipMemcpy", words, self.memory, c_size_t(BYTES), DEVICE_TO_HOST)
        return list(words)


def filled(first_value: int) -> list[int]:
    return [first_value + slot for slot in range(SLOTS) for _ in range(WORDS)]


def main() -> None:
    gpu = Gpu(sys.argv[1])
    gpu.fill(0)
    gpu.wait()
    graph = gpu.graph_of_fill(7000)
    process = ctypes.CDLL(None)
    traced = hasattr(process, "roctxRangePushA")
    if traced:
        process.roctxRangePushA(b"counted")

    launch_ns, total_ns = [], []
    for number in range(1, ROUNDS + 1):
        began = time.perf_counter_ns()
        gpu.fill(number)
        launch_ns.append(time.perf_counter_ns() - began)
        gpu.wait()
        total_ns.append(time.perf_counter_ns() - began)
    memory = gpu.read()
    for _ in range(REPLAYS):
        gpu.call("hipGraphLaunch", graph, gpu.stream)
    gpu.wait()

    if traced:
        process.roctxRangePop()
    memory += gpu.read()
    outcome = {
        "digest": hashlib.sha256(repr(memory).encode()).hexdigest(),
        "correct": memory == filled(ROUNDS) + filled(7000),
        "launches": (ROUNDS + REPLAYS) * SLOTS,
        "launch_ns": min(launch_ns) / SLOTS,
        "total_ns": min(total_ns) / SLOTS,
    }
    print(json.dumps(outcome))


main()
