"""A long-lived PyTorch process that takes a timed turn for each workload named on its input.

It first prints the SM count that it is shown, and then the seconds of one step in each turn.
"""

import os
import statistics
import sys
import time

import torch

GEMM_SIZE = 8192
STEP_LAUNCHES = 200


def resnet():
    import torchvision

    model = torchvision.models.resnet50().eval().cuda()
    image = torch.randn(1, 3, 224, 224, device="cuda")
    return lambda: model(image)


def gemm():
    matrix = torch.randn(GEMM_SIZE, GEMM_SIZE, dtype=torch.bfloat16, device="cuda")
    return lambda: matrix @ matrix


def repeated(launch, result):
    def step():
        for _ in range(STEP_LAUNCHES):
            launch()
        return result

    return step


def tiny():
    values = torch.zeros(4, 4, device="cuda")
    return repeated(lambda: values.add_(1), values)


def replay():
    """A graph so short that the host sets the pace."""
    values = torch.zeros(4, 4, device="cuda").add_(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.add_(1)
    return repeated(graph.replay, values)


def resnet_graph():
    step = resnet()
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    # The graph reads the model and the image, but does not keep them alive.
    def replay_once(_operands=step):
        graph.replay()
        return result

    return replay_once


def queued():
    matrix, product = torch.zeros(2, 2048, 2048, dtype=torch.bfloat16, device="cuda")
    return repeated(lambda: torch.mm(matrix, matrix, out=product), product)


def seconds_of(step):
    """Reading a result back ends the step, so a wait that returns early cannot flatter it."""
    start = time.perf_counter()
    step()[0, 0].item()
    return time.perf_counter() - start


def take_turn(step):
    # The first step wins back the GPU and the CPU's caches from the previous process.
    seconds_of(step)
    return statistics.mean(seconds_of(step) for _ in range(2))


torch.set_grad_enabled(False)
steps = {name: globals()[name]() for name in sys.argv[1:]}
if os.environ.get("BENCH_PROFILE"):
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    profiler.start()
for step in [*steps.values()] * 2:
    take_turn(step)
# Cores differ by more than the effect that is measured, so every worker uses the same one.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
print(torch.cuda.get_device_properties(0).multi_processor_count, flush=True)
for line in sys.stdin:
    print(take_turn(steps[line.strip()]), flush=True)
if os.environ.get("BENCH_PROFILE"):
    # Gathering its records would take longer than the benchmark.
    os._exit(0)
