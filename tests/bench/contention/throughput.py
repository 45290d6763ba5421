"""What sharing costs in throughput. Each part hires its workers first and measures later."""

import argparse
import statistics
from collections.abc import Iterator

from crew import Crew, rates
from report import Row, Section, verdict


class Part:
    title = ""

    def __init__(self, options: argparse.Namespace) -> None:
        self.window = options.warm_up, options.seconds

    def measure(self) -> Iterator[Row]:
        raise NotImplementedError

    def sections(self) -> Iterator[Section]:
        yield self.title, self.measure()


class Trainers(Part):
    title = "eight small trainers under MPS"

    def __init__(self, crew: Crew, options: argparse.Namespace) -> None:
        super().__init__(options)
        setups = {"mps": ""}
        for name, policy in [
            ("partitions", "CUSHION_PARTITIONS=8\nCUSHION_PARTITION=auto\n"),
            ("no-partitions", "CUSHION_PARTITIONS=none\n"),
        ]:
            file = crew.folder / f"{name}.env"
            file.write_text(policy)
            setups[name] = f"-f '{file}'"
        self.teams = {
            name: [crew.hire(f"trainers-{name}", ["small_training"], setup, True) for _ in range(8)]
            for name, setup in setups.items()
        }

    def measure(self) -> Iterator[Row]:
        totals = {}
        for name, team in self.teams.items():
            each = rates(team, "small_training", *self.window)
            totals[name] = sum(each)
            text = f"{sum(each):.1f} steps/s, {min(each):.1f} to {max(each):.1f} each"
            if name != "mps":
                share = totals[name] / totals["mps"]
                text += f", {share:.1%} {verdict('100%', share >= 1)}"
            yield {"name": name, "rates": each, "text": text}


class Partitions(Part):
    title = "a GEMM loop in each of two partitions, under MPS"

    def __init__(self, crew: Crew, options: argparse.Namespace) -> None:
        super().__init__(options)
        table = "--partitions small:32,large:rest --partition "
        self.pair = [crew.hire("partitions", ["gemm"], table + n, True) for n in ("small", "large")]

    def measure(self) -> Iterator[Row]:
        small, large = rates(self.pair, "gemm", *self.window)
        few, many = (worker.facts["sms"] for worker in self.pair)
        met = abs(large / small / (many / few) - 1) <= 0.1
        text = f"{small:.1f} and {large:.1f} steps/s on {few} and {many} SMs, "
        text += f"{large / small:.2f}x " + verdict(f"within 10% of {many / few:.2f}x", met)
        yield {"name": "side by side", "rates": [small, large], "text": text}


class Unopposed(Part):
    title = "a background tenant with no urgent one, against no shim"
    jobs = ("gemm", "resnet_training")

    def __init__(self, crew: Crew, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.sides = [
            crew.hire("unopposed", self.jobs, setup) for setup in ("", "--priority background")
        ]

    def measure(self) -> Iterator[Row]:
        warm_up, seconds = self.window
        for job in self.jobs:
            turns: list[list[float]] = [[], []]
            # This order cancels a steady drift, such as the GPU warming.
            for side in (0, 1, 1, 0):
                turns[side] += rates([self.sides[side]], job, warm_up / 2, seconds / 2)
            plain, shimmed = map(statistics.mean, turns)
            text = f"{shimmed:.2f} against {plain:.2f} steps/s, {shimmed / plain:.1%} "
            text += verdict("99%", shimmed >= 0.99 * plain)
            yield {"name": job.replace("_", " "), "rates": turns, "text": text}
