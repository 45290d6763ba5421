"""A PyTorch process that serves one model at a time, and opens the GPU only for the first.

A line of input that names a model loads it and serves a request, and is answered with the bytes of
its weights. The line "turn" is answered with the seconds of a request, and "serve" with the
requests a second of a short run.
"""

import os
import sys
import time

import models
import torch

CORES = os.sched_getaffinity(0)
SERVE_SECONDS = 0.6


def seconds_of_request():
    start = time.perf_counter()
    model(request).flatten()[0].item()
    return time.perf_counter() - start


def request_rate():
    """The last request is left out, since the other workers may have finished by then."""
    times = []
    while len(times) < 2 or sum(times) < SERVE_SECONDS:
        times.append(seconds_of_request())
    return (len(times) - 1) / sum(times[:-1])


torch.set_grad_enabled(False)
outlines = {name: models.outline(name) for name in sys.argv[1:]}
for line in map(str.strip, sys.stdin):
    if line == "turn":
        # Cores differ by more than the effect, and the first request wins back the caches.
        os.sched_setaffinity(0, {max(CORES)})
        seconds_of_request()
        print(seconds_of_request(), flush=True)
        continue
    os.sched_setaffinity(0, CORES)
    if line == "serve":
        print(request_rate(), flush=True)
        continue
    model = request = None
    torch.cuda.empty_cache()
    model, request = models.fill(outlines.pop(line)), models.request_for(line)
    seconds_of_request()
    print(models.bytes_of(model), flush=True)
