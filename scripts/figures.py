#!/usr/bin/env python3
"""Rewrites the docs' tables and the README's chart from docs/results.

A table stands between `<!-- results FILE... | COLUMN; ... | REGEX -->` and `<!-- end -->`. REGEX, if any, picks cases.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Row = dict[str, Any]  # one result, as JSON
Column = Callable[[Row, list[Row]], str]  # a cell, from its row and all the rows of its files

ROOT = Path(__file__).resolve().parent.parent
TABLE = re.compile(r"(<!-- results (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
PEERS = {
    "× cuDNN": "cudnn",
    "× FlashAttention-2": "fa2",
    "× FlashAttention-3": "fa3",
    "× FlashMLA": "flashmla",
    "× FlexAttention": "flex",
    "× PyTorch": "cpu",
}
BARS = [("Eyewall (cuda)", None, "#0b62a4"), ("FlashAttention-3", "fa3", "#b8620e"), ("cuDNN", "cudnn", "#767676")]


def load(names: list[str]) -> list[Row]:
    """The rows of these files. Of a case that took several turns on a device, the middle turn counts."""
    turns: dict[tuple[str, str], list[Row]] = {}
    for name in names:
        for row in json.loads((ROOT / f"docs/results/{name}.json").read_text())["rows"]:
            turns.setdefault((row["case"], row["device"]), []).append(row)
    return [sorted(rows, key=lambda row: row["median_ms"])[len(rows) // 2] for rows in turns.values()]


def ratio(row: Row, peer: str) -> float:
    return float(row["peers_ms"][peer] / row["median_ms"])


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def fields(row: Row) -> dict[str, str]:
    return dict(field.split("=") for field in row["case"].split(":")[1].split(","))


def cached_bytes(row: Row) -> float:
    return float(row["kv_gb_per_s"] * row["median_ms"] * 1e6)


def keys(row: Row) -> int:
    return int(fields(row)["b"]) * int(fields(row)["s"])


def best_forced(row: Row, rows: list[Row]) -> float:
    return min(float(other["median_ms"]) for other in rows if other["case"].startswith(row["case"] + ",splits="))


def by_default(row: Row, rows: list[Row]) -> float:
    """The time of the same case without its last option."""
    case = row["case"].rpartition(",")[0]
    return next(float(other["median_ms"]) for other in rows if other["case"] == case)


def field(name: str) -> Column:
    return lambda row, _: rate(row[name])


def against(peer: str) -> Column:
    return lambda row, _: f"{ratio(row, peer):.2f}" if peer in row["peers_ms"] else ""


COLUMNS: dict[str, Column] = {
    "Device": lambda row, _: f"`{row['device'].split(':')[0]}`",
    "Tokens/s": lambda row, _: rate(1000 * int(fields(row)["b"]) / row["median_ms"]),
    "× transformers": against("transformers"),
    "Kernels' share": lambda row, _: f"{min(1, row.get('launches_ms', row['median_ms']) / row['wall_ms']):.0%}",
    "Of the ceiling": lambda row, _: f"{row['share_of_ceiling']:.0%}",
    "ms": field("median_ms"),
    "TFLOP/s": field("tflops"),
    "KV GB/s": field("kv_gb_per_s"),
    "Quantising, ms": field("quantise_ms"),
    "One device, ms": field("one_device_ms"),
    "Slowest rank, ms": field("slowest_rank_ms"),
    "Fastest rank, ms": field("fastest_rank_ms"),
    "Speed kept": lambda row, _: f"{row['kept_share']:.1%}",
    "MB sent by a rank": lambda row, _: rate(row["bytes_sent"] / 1e6),
    "Projected for NVLink, ms": field("projected_nvlink_ms"),
    "Projected for InfiniBand, ms": field("projected_infiniband_ms"),
    "Bytes a token": lambda row, _: f"{cached_bytes(row) / keys(row):,.0f}",
    "Error": lambda row, _: f"{row['relative_rms_error']:.1%}",
    "× the first": lambda row, rows: f"{rows[0]['median_ms'] / row['median_ms']:.2f}",
    "× the default": lambda row, rows: f"{by_default(row, rows) / row['median_ms']:.2f}",
    "× unfused": lambda row, _: rate(row["unfused_ms"] / row["median_ms"]) if "unfused_ms" in row else "too large",
    "× best forced splits": lambda row, rows: f"{best_forced(row, rows) / row['median_ms']:.2f}",
    **{title: against(peer) for title, peer in PEERS.items()},
}


def mean(rows: list[Row], peer: str) -> str:
    return f"{statistics.geometric_mean(ratio(row, peer) for row in rows):.2f}"


def table(request: str) -> str:
    files, heading, *pattern = request.split(" | ")
    titles = heading.split("; ")
    rows = load(files.split())
    shown = [row for row in rows if re.search(pattern[0] if pattern else "", row["case"])]
    lines = [["Case", *titles], ["---"] * (len(titles) + 1)]
    lines += [[f"`{row['case']}`", *(COLUMNS[title](row, rows) for title in titles)] for row in shown]
    if titles[-1] in PEERS and len(shown) > 3 and len({row["case"].split(":")[0] for row in shown}) == 1:
        lines.append(["Geometric mean", *(mean(shown, PEERS[title]) if title in PEERS else "" for title in titles)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def chart() -> str:
    """Bars of Eyewall and its peers for each head size and length, causal."""
    rows = [row for row in load(["h100-prefill"]) if re.search(r"s=(1024|4096|16384),.*causal", row["case"])]
    parts = [
        '<rect width="920" height="270" fill="white"/>',
        '<text x="14" y="24" text-anchor="start">Causal BF16 prefill on an H100, TFLOP/s</text>',
    ]
    for side, (name, _, colour) in enumerate(BARS):
        parts.append(f'<text x="{540 + 150 * side}" y="24" fill="{colour}">■ {name}</text>')
    for place, row in enumerate(rows):
        middle = 56 + 96 * place + 20 * (place // 3)
        for side, (_, peer, colour) in enumerate(BARS):
            left = middle - 42 + 28 * side
            speed = row["tflops"] / (ratio(row, peer) if peer else 1)
            height = round(speed / 4.4)
            parts.append(f'<rect x="{left}" y="{225 - height}" width="27" height="{height}" fill="{colour}"/>')
            parts.append(f'<text x="{left + 13}" y="{220 - height}">{speed:.0f}</text>')
        parts.append(f'<text x="{middle}" y="242">{int(fields(row)["s"]) // 1024}K keys</text>')
        if place % 3 == 1:
            parts.append(f'<text x="{middle}" y="261">head size {fields(row)["d"]}</text>')
    style = 'font-family="sans-serif" font-size="13" text-anchor="middle"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 920 270" {style}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    check = parser.parse_args().check
    wanted = {ROOT / "docs/prefill.svg": chart()}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        wanted[page] = TABLE.sub(lambda found: found[1] + table(found[2]) + found[3], page.read_text("utf-8"))
    for path, text in wanted.items():
        if not check:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"{path} does not match docs/results: run scripts/figures.py")


if __name__ == "__main__":
    main()
