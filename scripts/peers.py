#!/usr/bin/env python3
"""Times Eyewall and PyTorch's attention on the same cases, in turns, and prints how many times as fast Eyewall is."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

try:
    import peers_mla
    import peers_torch
except ModuleNotFoundError as missing:
    sys.exit(f"peers: {missing}: this benchmark needs PyTorch")

Row = dict[str, Any]  # one result, as JSON


class Eyewall:
    """One `eyewall bench --stdin`, kept alive so that its JIT and kernels stay warm between turns."""

    def __init__(self, device: str, profile: str | None) -> None:
        command = [str(Path(__file__).with_name("eyewall")), "bench", "--stdin", "--device", device]
        command += ["--profile", profile] if profile else []
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def measure(self, spec: str) -> Row:
        assert self.process.stdout is not None  # it is a pipe
        print(spec, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(self.process.wait())
        row: Row = json.loads(answer)
        if row["median_ms"] is None:
            sys.exit(f"peers: {spec}: Eyewall's result is wrong, by {row['max_error']}")
        return row


def compare(eyewall: Eyewall, spec: str, peers: list[str], rounds: int) -> Row:
    ours = [eyewall.measure(spec)]  # first, as it checks the SPEC
    on = "cpu" if peers == ["cpu"] else "cuda"
    case = peers_mla.Case(spec) if peers == ["flashmla"] else peers_torch.Case(spec, on)
    theirs: dict[str, list[float]] = {peer: [] for peer in peers}
    for turn in range(rounds):
        for peer in peers:
            theirs[peer].append(case.milliseconds(peer))
        if turn + 1 < rounds:
            ours.append(eyewall.measure(spec))
    row = sorted(ours, key=lambda each: each["median_ms"])[rounds // 2]
    return row | {"peers_ms": {peer: sorted(times)[rounds // 2] for peer, times in theirs.items()}}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="Eyewall's device (default: cuda)")
    parser.add_argument("--profile", help="Eyewall's profile")
    parser.add_argument("--case", action="append", metavar="SPEC", help="as for eyewall bench; may be repeated")
    parser.add_argument(
        "--peer", action="append", choices=peers_torch.PEERS, help="default: cudnn, fa2 and if installed fa3; or cpu"
    )
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side; the middle one counts")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    chosen = parser.parse_args()
    on_cpu = chosen.device.startswith("cpu")
    chosen.peer = chosen.peer or (["cpu"] if on_cpu else [*filter(peers_torch.is_installed, ["cudnn", "fa2", "fa3"])])
    for peer in chosen.peer:
        if not peers_torch.is_installed(peer):
            parser.error(f"{peer} is not installed: Python finds no {peers_torch.OPTIONAL_MODULES[peer]}")
        if peer in {"cpu", "flashmla"} and len(chosen.peer) > 1:
            parser.error(f"the {peer} peer stands alone")
    if chosen.rounds < 1:
        parser.error("--rounds must be positive")
    shapes = (
        [f"s=2048,h=16,d={d},dtype=f32" for d in (64, 128)]
        if on_cpu
        else [f"b={16384 // s},s={s},h=16,d=128" for s in (4096, 16384)]
    )
    chosen.case = chosen.case or [
        f"prefill:{shape},causal={causal}" for shape in shapes for causal in ("false", "true")
    ]
    return chosen


def main() -> None:
    chosen = arguments()
    eyewall = Eyewall(chosen.device, chosen.profile)
    machine = peers_torch.describe(chosen.peer == ["cpu"])
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    width = max(map(len, chosen.case))
    print(
        f"{'case':{width}} {'ms':>9} {'TFLOP/s':>8} {'KV GB/s':>8}",
        *(f"{peer + ' ms':>10} {'ratio':>6}" for peer in chosen.peer),
    )
    rows = []
    for spec in chosen.case:
        try:
            row = compare(eyewall, spec, chosen.peer, chosen.rounds)
        except ValueError as refusal:
            sys.exit(f"peers: {spec}: {refusal}")
        rows.append(row)
        rate = f"{row['tflops']:8.2f}" if "tflops" in row else f"{'-':>8}"
        ratios = (f"{ms:10.4f} {ms / row['median_ms']:6.2f}" for ms in row["peers_ms"].values())
        print(f"{spec:{width}} {row['median_ms']:9.4f} {rate} {row['kv_gb_per_s']:8.0f}", *ratios, flush=True)
    for peer in chosen.peer:
        mean = statistics.geometric_mean(row["peers_ms"][peer] / row["median_ms"] for row in rows)
        print(f"geometric mean against {peer}: {mean:.3f}")
    if chosen.json:
        chosen.json.write_text(json.dumps({"version": 1, "machine": machine, "rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
