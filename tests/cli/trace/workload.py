"""A workload that does what its arguments say, in order. Only `fill` and `copy` need HIP."""

import ctypes
import functools
import os
import signal
import sys
import time
from ctypes import byref, c_size_t, c_void_p

BYTES = 8 << 20
process = ctypes.CDLL(None)


@functools.cache
def gpu():
    hip, device, host = ctypes.CDLL("libamdhip64.so"), c_void_p(), c_void_p()
    assert hip.hipMalloc(byref(device), c_size_t(BYTES)) == 0
    assert hip.hipHostMalloc(byref(host), c_size_t(BYTES), 0) == 0
    return hip, device, host


def fill(count):
    hip, device, _ = gpu()
    for _ in range(int(count)):
        assert hip.hipMemsetD32Async(device, 7, c_size_t(256), None) == 0
    assert hip.hipDeviceSynchronize() == 0


def copy():
    hip, device, host = gpu()
    assert hip.hipMemcpy(device, host, c_size_t(BYTES), 1) == 0


def push(name):
    process.roctxRangePushA(name.encode())


def pop():
    process.roctxRangePop()


def mark(name, count=1):
    for _ in range(int(count)):
        push(name)
        pop()


def meet():
    """Waits for the test."""
    print("met", os.getpid(), flush=True)
    sys.stdin.readline()


def ignore(name):
    signal.signal(getattr(signal, name), lambda *_: print("got", name, flush=True))


def die(name):
    os.kill(os.getpid(), getattr(signal, name))


def detach():
    if os.fork():
        os._exit(0)


def sleep(seconds):
    time.sleep(float(seconds))


def status(code):
    sys.exit(int(code))


signal.alarm(120)
for step in sys.argv[1:]:
    action, *arguments = step.split(":")
    globals()[action](*arguments)
