"""A long-lived tenant. It builds the jobs named as arguments, then obeys commands.

Commands and answers are JSON lines. Times are on the monotonic clock, which processes share.
"""

import ctypes
import gc
import json
import os
import select
import sys
import time
from typing import Any

import torch
from jobs import JOBS, Step, waits

MPS_ENABLED_ATTRIBUTE = 133
# A loop stays this far ahead of the GPU, and at least two steps.
QUEUED_SECONDS = 0.02

# What libraries print must not be taken for an answer.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def answer(**fields: Any) -> None:
    print(json.dumps(fields), file=answers, flush=True)


def is_mps_client() -> bool:
    value = ctypes.c_int()
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuDeviceGetAttribute(ctypes.byref(value), MPS_ENABLED_ATTRIBUTE, 0)
    return bool(value.value)


def rest() -> None:
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def time_requests(request: Step, pauses: list[float], seconds: float) -> list[tuple[float, float]]:
    """Gives each request's latency, and the part of it that was spent waiting for results."""
    timings, deadline = [], time.monotonic() + seconds
    for pause in pauses:
        waits.clear()
        time.sleep(pause)
        start = time.monotonic()
        if start > deadline:
            break
        request()
        timings.append((time.monotonic() - start, sum(waits)))
    return timings


def serve(request: Step, pauses: list[float], warm_up: float, limit: float) -> None:
    gc.disable()
    time_requests(request, pauses * 100, warm_up)
    start = time.monotonic()
    timings = time_requests(request, pauses, limit)
    answer(timings=timings, start=start, end=time.monotonic())
    gc.enable()


def mark() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def loop(step: Step) -> None:
    """Says when it is under way, runs until the next line, and answers with each step's end."""
    for _ in range(2):
        before = mark()
        step()
        origin = mark()
        origin.synchronize()
    start = time.monotonic()
    depth = max(2, round(QUEUED_SECONDS * 1000 / before.elapsed_time(origin)))
    answer()
    ends = []
    while not select.select([sys.stdin], [], [], 0)[0]:
        step()
        ends.append(mark())
        if len(ends) > depth:
            ends[-1 - depth].synchronize()
    sys.stdin.readline()
    rest()
    answer(ends=[start + origin.elapsed_time(end) / 1000 for end in ends])


def main() -> None:
    torch.manual_seed(0)
    steps = {}
    for name in sys.argv[1:]:
        steps[name] = JOBS[name]()
        rest()
    gc.freeze()
    device = torch.cuda.get_device_properties(0)
    answer(mps=is_mps_client(), sms=device.multi_processor_count, gpu=device.name)
    for line in sys.stdin:
        order = json.loads(line)
        {"serve": serve, "loop": loop}[order.pop("command")](steps[order.pop("job")], **order)


if __name__ == "__main__":
    main()
