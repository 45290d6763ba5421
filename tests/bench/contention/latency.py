"""An urgent tenant's latency beside a busy neighbour, under each way to share the GPU."""

import argparse
import math
import random
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

from crew import Crew, Worker, WorkerError, looping, rate_between, rates
from report import Row, Section, failure, verdict


class Workload(NamedTuple):
    urgent: str
    neighbour: str


class Arrangement(NamedTuple):
    mps: bool
    urgent: str = ""
    neighbour: str = ""

    @property
    def is_cushion(self) -> bool:
        return any(word.startswith("-") for word in f"{self.urgent} {self.neighbour}".split())


WORKLOADS = {
    "gemm": Workload("resnet_graph", "gemm"),
    "training": Workload("resnet_graph", "resnet_training"),
    "eager": Workload("resnet_eager", "gemm"),
    # These two are kept out of tuning.
    "decoding": Workload("decoding", "gemm"),
    "compiled": Workload("resnet_graph", "compiled_training"),
}

SHARE, PRIORITY = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_MPS_CLIENT_PRIORITY"
ARRANGEMENTS = {
    "time-slicing": Arrangement(False),
    "mps": Arrangement(True),
    "mps-25-75": Arrangement(True, f"{SHARE}=25 {PRIORITY}=0", f"{SHARE}=75 {PRIORITY}=1"),
    "mps-priority": Arrangement(True, f"{PRIORITY}=0", f"{PRIORITY}=1"),
    "cushion": Arrangement(False, "--priority urgent", "--priority background"),
    "cushion-mps": Arrangement(True, "--priority urgent", "--priority background"),
}

MEAN_PAUSE = 0.004
# p99.9 is given only when this many requests lie beyond it.
TAIL_REQUESTS = 5
# An arrangement that takes this many times the sum of the pauses ends with fewer requests.
PATIENCE = 10


def tail_parts(timings: list[list[float]]) -> Row:
    """How the slowest hundredth of the requests spent their time, in ms."""
    slowest = sorted(timings)[-math.ceil(len(timings) / 100) :]
    latency, waiting = (1000 * statistics.mean(column) for column in zip(*slowest))
    return {"launching": latency - waiting, "waiting": waiting}


def summarise(timings: list[list[float]]) -> Row:
    milliseconds = [round(1000 * latency, 4) for latency, _ in timings]
    ordered = sorted(milliseconds)
    row: Row = {"requests": len(ordered), "milliseconds": milliseconds} | tail_parts(timings)
    for name, thousandths in [("p50", 500), ("p99", 990), ("p99.9", 999)]:
        rank = math.ceil(len(ordered) * thousandths / 1000)
        if name != "p99.9" or len(ordered) - rank >= TAIL_REQUESTS:
            row[name] = ordered[rank - 1]
    return row


def describe(row: Row) -> str:
    text = "  ".join(f"{name} {row[name]:6.2f}" for name in ("p50", "p99", "p99.9") if name in row)
    text += f" ms  {row['requests']:5} requests"
    text += f"  tail {row['launching']:5.2f} launching + {row['waiting']:5.2f} waiting"
    return text + (f"  neighbour {row['share']:6.1%}" if "share" in row else "")


def against_best_peer(row: Row, peers: list[Row]) -> str:
    best = min(peers, key=lambda peer: peer["p99"])
    tail = row["p99"] / best["p99"]
    rate = row["share"] / best["share"] if best["share"] else math.inf
    return (
        f"\n{'':22}against {best['name']}: p99 {tail:.2f}x {verdict('0.50', tail <= 0.5)},"
        f" neighbour {rate:.1%} {verdict('95%', rate >= 0.95)}"
    )


class Latency:
    def __init__(self, crew: Crew, options: argparse.Namespace) -> None:
        self.options = options
        loads = [WORKLOADS[name] for name in options.workloads]
        # The time-slicing pair also runs each side alone.
        chosen = {"time-slicing": ARRANGEMENTS["time-slicing"], **options.arrangements}
        self.pairs = {
            name: (
                crew.hire(name, (load.urgent for load in loads), each.urgent, each.mps),
                crew.hire(name, (load.neighbour for load in loads), each.neighbour, each.mps),
            )
            for name, each in chosen.items()
        }
        self.limits: dict[str, Row] = {}

    def serve(self, worker: Worker, load: Workload, warm_up: float) -> dict[str, Any]:
        schedule = random.Random(self.options.seed)
        pauses = [schedule.expovariate(1 / MEAN_PAUSE) for _ in range(self.options.requests)]
        limit = PATIENCE * sum(pauses)
        worker.send(command="serve", job=load.urgent, pauses=pauses, warm_up=warm_up, limit=limit)
        return worker.receive(warm_up + limit)

    def together(self, name: str, load: Workload, full_rate: float) -> Row:
        urgent, neighbour = self.pairs[name]
        urgent.await_start()
        with looping([neighbour], load.neighbour) as ends:
            served = self.serve(urgent, load, self.options.warm_up)
        share = rate_between(ends[0], served["start"], served["end"]) / full_rate
        return summarise(served["timings"]) | {"share": share}

    def measure_workload(self, load: Workload) -> Iterator[Row]:
        urgent, neighbour = self.pairs["time-slicing"]
        if load.urgent not in self.limits:
            self.limits[load.urgent] = summarise(self.serve(urgent, load, 0.2)["timings"])
        limit = self.limits[load.urgent]
        yield limit | {"name": "no neighbour", "kind": "limit", "text": describe(limit)}
        (rate,) = rates([neighbour], load.neighbour, self.options.warm_up, self.options.seconds)
        yield {"name": "neighbour alone", "rate": rate, "text": f"{rate:.2f} steps/s"}
        peers: list[Row] = []
        for name, each in sorted(self.options.arrangements.items(), key=lambda x: x[1].is_cushion):
            try:
                row = self.together(name, load, rate)
            except WorkerError as error:
                yield failure(name, error)
                continue
            row |= {"name": name, "kind": "cushion" if each.is_cushion else "peer"}
            row["text"] = describe(row)
            if not each.is_cushion:
                peers.append(row)
            elif peers:
                row["text"] += against_best_peer(row, peers)
            yield row

    def sections(self) -> Iterator[Section]:
        for name in self.options.workloads:
            load = WORKLOADS[name]
            title = f"{load.urgent} beside {load.neighbour}".replace("_", " ")
            yield title, self.measure_workload(load)
