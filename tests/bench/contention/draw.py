#!/usr/bin/env python3
"""Draws p99 latency against neighbour throughput, from the JSON that run.py wrote, as SVG."""

import argparse
import json
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

from report import Row

PANEL_WIDTH, PANEL_HEIGHT, COLUMNS, HEADER = 430, 300, 2, 30
LEFT, RIGHT, TOP, BOTTOM = 50, 410, 34, 256
LINE_HEIGHT = 13
COLOURS = {"cushion": "#0b62c4", "peer": "#555", "limit": "#1a7f37"}


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def level(y: float, style: str) -> str:
    return f'<path d="M{LEFT} {y:.0f}H{RIGHT}" {style}/>'


def panel(title: str, rows: list[Row]) -> Iterator[str]:
    """Latency is on a log scale, since plain MPS is ten times worse than the rest."""
    points = sorted((row for row in rows if "share" in row), key=lambda row: row["p99"])
    # The process that ran alone may have been slower than another.
    fastest = max(1, *(row["share"] for row in points))
    points = [row | {"share": row["share"] / fastest} for row in points]
    limit = next(row["p99"] for row in rows if row.get("kind") == "limit")
    low, high = min(limit, points[0]["p99"]) / 1.3, max(limit, points[-1]["p99"]) * 1.3
    least = math.floor(min(0.8, *(row["share"] for row in points)) * 10) - 1
    most = 10.2

    def x_of(share: float) -> float:
        return LEFT + (RIGHT - LEFT) * (share * 10 - least) / (most - least)

    def y_of(milliseconds: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * math.log(milliseconds / low) / math.log(high / low)

    yield f'<g font-weight="bold">{text((LEFT + RIGHT) / 2, TOP - 12, title)}</g>'
    yield level(BOTTOM, 'stroke="#888"')
    for tick in (digit * 10**power for power in range(-1, 4) for digit in (1, 2, 5)):
        if low <= tick <= high:
            yield level(y_of(tick), 'stroke="#e4e4e4"')
            yield text(LEFT - 4, y_of(tick) + 4, f"{tick:g} ms", "end")
    for tenths in range(max(least, 0), 11):
        yield text(x_of(tenths / 10), BOTTOM + 15, f"{tenths}0%")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 31, "neighbour's throughput against its fastest run")
    yield level(y_of(limit), f'stroke="{COLOURS["limit"]}" stroke-dasharray="4"')
    yield text(LEFT + 4, y_of(limit) + 12, f"no neighbour {limit:.2f}", "start", COLOURS["limit"])
    label_y = math.inf
    for row in points:
        x, y, colour = x_of(row["share"]), y_of(row["p99"]), COLOURS[row["kind"]]
        label_y = min(y, label_y - LINE_HEIGHT)
        yield f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{colour}"/>'
        label = f"{row['name']} {row['p99']:.2f}"
        side, anchor = (-1, "end") if x - LEFT > 8 * len(label) else (1, "start")
        yield f'<path d="M{x:.0f} {y:.0f}L{x + 12 * side:.0f} {label_y:.0f}" stroke="{colour}"/>'
        yield text(x + 14 * side, label_y + 4, label, anchor, colour)


def drawing(gpu: str, sections: dict[str, list[Row]]) -> Iterator[str]:
    width = PANEL_WIDTH * min(COLUMNS, len(sections))
    height = HEADER + PANEL_HEIGHT * math.ceil(len(sections) / COLUMNS)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">'
    )
    yield f'<rect width="{width}" height="{height}" fill="#fff"/>'
    yield text(width / 2, 20, f"p99 latency of urgent requests on one {gpu}")
    for index, (title, rows) in enumerate(sections.items()):
        row, column = divmod(index, COLUMNS)
        yield f'<g transform="translate({column * PANEL_WIDTH} {HEADER + row * PANEL_HEIGHT})">'
        yield from panel(title, rows)
        yield "</g>"
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args()
    results = json.loads(options.json.read_text())
    sections = {
        title: rows
        for title, rows in results["sections"].items()
        if any("share" in row for row in rows)
    }
    if not sections:
        parser.error(f"{options.json} holds no latencies")
    options.svg.write_text("\n".join(drawing(results["gpu"], sections)) + "\n")


if __name__ == "__main__":
    main()
