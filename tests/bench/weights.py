"""What weight sharing saves and costs. BENCH_MODELS names some of the models, with spaces."""

import contextlib
import json
import os
import statistics
import subprocess
import time

from common import BUILD, Skip, show, under_cushion
from on_gpu import Worker, relative_times, require_gpu, run_rounds, slowdown

GIB = 1 << 30
SETTLE_SECONDS = 5
PATIENCE_SECONDS = 20
TIMED_SECONDS = 1
# The workers that share, the share to be saved, and the workers with no shim that are timed.
# The first is for the memory of four workers in all, so no other may have opened the GPU by then.
MODELS = {"plain": (4, 0.95, 0), "resnet": (8, 0.8, 3), "bert": (8, 0.95, 3), "llama": (8, 0.95, 2)}


def gpu_bytes_used():
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query, text=True).split()[0]) << 20


def least_shared(workers):
    rows = json.loads(subprocess.check_output([BUILD / "cushion", "ps", "--json"]))
    shared = {row["pid"]: row["memory_shared"] or 0 for row in rows}
    return min(shared[worker.process.pid] for worker in workers)


def ask_all_at_once(workers, line):
    for worker in workers:
        print(line, file=worker.process.stdin, flush=True)
    return [worker.read() for worker in workers]


def settle(workers, wanted):
    """Serves requests until each worker shares `wanted` bytes, and gives the seconds taken."""
    began = time.monotonic()
    while time.monotonic() < began + PATIENCE_SECONDS:
        run_rounds(workers, "turn", 0.15)
        if least_shared(workers) >= wanted:
            break
    return time.monotonic() - began


def explain(worker):
    command = [BUILD / "cushion", "log", "--json", "--pid", str(worker.process.pid)]
    for line in subprocess.check_output(command, text=True).splitlines()[1:][-12:]:
        print("   ", line[:260], flush=True)


def compare_throughput(name, *sides):
    totals = [[], []]
    # This order cancels a steady drift. The first turn of each side only warms it up.
    for side in (0, 1, 1, 0, 0, 1):
        totals[side].append(sum(ask_all_at_once(sides[side], "serve")))
    ours, theirs = (statistics.mean(turns[1:]) for turns in totals)
    figure = f"{ours:.1f} against {theirs:.1f}, {ours / theirs:.1%}"
    show(f"{name}: requests/s of {len(sides[0])} at once", figure, "99%", ours >= 0.99 * theirs)


def compare_speed(name, workers, unshared):
    ask_all_at_once(unshared, name)
    compare_throughput(name, workers, unshared)
    run_rounds(workers + unshared, "turn", TIMED_SECONDS)
    times = relative_times(workers + unshared)
    percent, error = slowdown(times[: len(workers)], times[len(workers) :])
    milliseconds = 1000 * statistics.median(unshared[0].turns)
    figure = f"{percent:+.2f}% +- {error:.2f} of {milliseconds:.2f} ms"
    show(f"{name}: time of a lone request", figure, "1%", percent <= 1)


def measure(name, workers, share, unshared, idle_bytes):
    began = time.monotonic()
    size = max(ask_all_at_once(workers, name))
    label = f"{name}: {len(workers)} workers of {size / GIB:.2f} GiB"
    show(label, f"loaded in {time.monotonic() - began:.1f} s")
    seconds = settle(workers, share * size)
    show(f"{name}: time to share", f"{seconds:.1f} s", "5 s", seconds <= SETTLE_SECONDS)
    if unshared:
        compare_speed(name, workers[: len(unshared)], unshared)
    else:
        run_rounds(workers, "turn", 0.3)
        used = (gpu_bytes_used() - idle_bytes) / GIB
        show(f"{name}: GPU memory in all", f"{used:.2f} GiB", "5.4 GiB", used <= 5.4)
    saved = least_shared(workers) / size
    show(f"{name}: shared, in the worst worker", f"{saved:.1%}", f"{share:.0%}", saved >= share)
    if saved < share:
        explain(workers[-1])


def start(stack, prefix, names, count):
    workers = [Worker(prefix, names, "weights_worker.py") for _ in range(count)]
    for worker in workers:
        stack.enter_context(worker.process)
    return workers


def weights():
    """Workers that load the same weights, with CUSHION_SHARE=weights"""
    require_gpu("torch", "torchvision")
    names = [name for name in MODELS if name in os.environ.get("BENCH_MODELS", name).split()]
    if not names:
        raise Skip(f"BENCH_MODELS names none of {list(MODELS)}")
    idle_bytes = gpu_bytes_used()
    with contextlib.ExitStack() as stack:
        most, _, most_timed = map(max, zip(*(MODELS[name] for name in names)))
        workers = start(stack, under_cushion(share="weights"), names, most)
        unshared = start(stack, [], names, most_timed)
        for worker in workers + unshared:
            stack.callback(worker.process.kill)
        for name in names:
            count, share, timed = MODELS[name]
            measure(name, workers[:count], share, unshared[:timed], idle_bytes)
