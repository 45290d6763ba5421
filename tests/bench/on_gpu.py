"""The benchmarks that need a real GPU."""

import contextlib
import functools
import importlib.util
import math
import os
import random
import statistics
import subprocess
import sys
import time

from common import BUILD, HERE, Skip, mps_daemon, numbers_from, other_preloads, show, under_cushion

# Processes differ by their memory layout, so a side is the mean of several.
PROCESSES_PER_SIDE = 4
RESNET_SECONDS = float(os.environ.get("BENCH_RESNET_SECONDS", "8"))
RESNET_WAYS = {"resnet": "eager", "resnet_graph": "replays of its graph"}
GEMM_OPERATIONS = 2 * 8192**3


@functools.cache
def gpu_name():
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.stdout.splitlines()[0].replace(", ", ", driver ")


def require_gpu(*modules):
    if not gpu_name():
        raise Skip("no GPU")
    for module in modules:
        if not importlib.util.find_spec(module):
            raise Skip(f"{module} is not installed")


class Worker:
    def __init__(self, prefix, workloads, script="worker.py"):
        self.process = subprocess.Popen(
            [*prefix, sys.executable, HERE / script, *workloads],
            env=os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.sms = None
        self.turns = []

    def read(self):
        line = self.process.stdout.readline()
        if not line:
            raise subprocess.CalledProcessError(self.process.wait(), self.process.args)
        return float(line)

    def take_turn(self, workload):
        print(workload, file=self.process.stdin, flush=True)
        self.turns.append(self.read())


@contextlib.contextmanager
def started(prefixes, *workloads):
    workers = [Worker(prefix, workloads) for prefix in prefixes]
    with contextlib.ExitStack() as stack:
        for worker in workers:
            stack.enter_context(worker.process)
            stack.callback(worker.process.stdin.close)
        for worker in workers:
            worker.sms = int(worker.read())
        yield workers
        # Ending them together is much quicker than one after another.
        for worker in workers:
            worker.process.stdin.close()


def run_rounds(workers, workload, seconds):
    """Runs the workers one at a time, in rounds with a new order each."""
    for worker in workers:
        worker.turns = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for worker in random.sample(workers, len(workers)):
            worker.take_turn(workload)


def take_turns(prefixes, workload, seconds):
    with started(prefixes, workload) as workers:
        run_rounds(workers, workload, seconds)
    return workers


def relative_times(workers):
    """Each worker's typical time against the rest of its round, which cancels slow drift."""
    rounds = [statistics.median(times) for times in zip(*(worker.turns for worker in workers))]
    return [
        statistics.median(turn / typical for turn, typical in zip(worker.turns, rounds))
        for worker in workers
    ]


def slowdown(side, baseline):
    """The difference of the means and its standard error, both in percent of the baseline."""
    scale = 100 / statistics.mean(baseline)
    variance = sum(statistics.variance(times) / len(times) for times in (side, baseline))
    return (statistics.mean(side) - statistics.mean(baseline)) * scale, math.sqrt(variance) * scale


def compare_sides(label, sides, workers):
    times = relative_times(workers)
    milliseconds = 1000 * statistics.median(workers[0].turns)
    show(f"{label}, no shim", f"{milliseconds:.2f} ms, {len(workers[0].turns)} turns each")
    for index, (name, prefix) in enumerate(sides[1:], 1):
        percent, error = slowdown(times[index :: len(sides)], times[:: len(sides)])
        show(f"  {name}", f"{percent:+.2f}% +- {error:.2f}", "1%" if prefix else "", percent <= 1)


def resnet():
    """ResNet-50 at batch 1, against no shim (mean and standard error over processes)"""
    require_gpu("torch", "torchvision")
    sides = [
        ("no shim", []),
        ("no shim again, which shows the noise", []),
        ("no policy", under_cushion()),
        # Nearly the whole GPU, so that the figure shows the launch path and not the lost SMs.
        ("in a partition of 90%", under_cushion(sms="90%")),
        *other_preloads(),
    ]
    with started([prefix for _, prefix in sides] * PROCESSES_PER_SIDE, *RESNET_WAYS) as workers:
        for workload, label in RESNET_WAYS.items():
            run_rounds(workers, workload, RESNET_SECONDS)
            compare_sides(label, sides, workers)


def gemm():
    """Throughput of an 8192^3 bf16 GEMM under caps"""
    require_gpu("torch")
    caps = ["30%", "70%"]
    whole, *capped = take_turns([[], *(under_cushion(sms=cap) for cap in caps)], "gemm", 1)

    def rate(worker):
        return GEMM_OPERATIONS / statistics.median(worker.turns) / 1e12

    show(f"no shim, {whole.sms} SMs", f"{rate(whole):.0f} TFLOP/s")
    for cap, worker in zip(caps, capped):
        share, granted = rate(worker) / rate(whole), worker.sms / whole.sms
        show(
            f"cap of {cap}, {worker.sms} SMs",
            f"{rate(worker):.0f} TFLOP/s, {share:.0%}",
            f"within 10 points of {granted:.0%}",
            abs(share - granted) <= 0.1,
        )


def context():
    """A context with an SM count: merged, against a native one under MPS"""
    require_gpu()
    if not mps_daemon.installed():
        raise Skip("MPS is not installed")
    command = [BUILD / "tests/bench/context_cost"]
    merged = numbers_from(under_cushion() + command, {})
    with mps_daemon.running() as environment:
        native = numbers_from(command, environment)
    rows = [
        ("time to create", "ms"),
        ("time until its first work is done", "ms"),
        ("memory", "MiB"),
    ]
    for (label, unit), ours, theirs in zip(rows, merged, native):
        ratio = theirs / ours if ours > 0 else math.inf
        figure = f"{ours:.2f} against {theirs:.0f} {unit}, {ratio:.0f}x"
        show(label, figure, "50x", ratio >= 50)


def contention():
    """Tenants that share the GPU, under Cushion and under its peers"""
    require_gpu("torch", "torchvision")

    def run(script, *arguments):
        subprocess.run([sys.executable, HERE / "contention" / script, *arguments], check=True)

    results = BUILD / "contention.json"
    # Apart, as the workers of all parts together would fill the GPU's memory.
    run("run.py", "--parts", "trainers", "partitions", "unopposed")
    run("run.py", "--parts", "latency", "--json", results)
    run("draw.py", results, results.with_suffix(".svg"))
