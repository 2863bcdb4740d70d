"""Times tops beside PyTorch on a GPU: whole policy calls, and whole training updates.

As compare.py does on a CPU. Each of PyTorch's ways has a process of its own, so that all of them
compile at once. Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gpu_peers
from compare import SIDES, CallCase, command_timer, pace, train_briefly
from timing import Timer, Timing, compare, timer

TARGET = 2.0  # times as fast as the best peer

works: list[Callable[[], Any]] = []  # in a peer's process, the one thing that it does


def prepare(make: Callable[..., Callable[[], Any]], *arguments: object) -> Any:
    works.append(make(*arguments))
    return works[0]()


def measure(seconds: float) -> Timing:
    return timer(works[0])(seconds)


class Peer:
    def __init__(self, make: Callable[..., Callable[[], Any]], *arguments: object) -> None:
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.first_output = self.process.submit(prepare, make, *arguments)

    def __call__(self, seconds: float) -> Timing:
        return self.process.submit(measure, seconds).result()


def start_contests(folder: Path, preset: str, cameras: int, ways: list[str]) -> dict[str, Any]:
    """By title: our timers, the peers, and what checks a peer's output."""
    path = train_briefly(folder, preset, cameras)
    case, (batch, draws) = CallCase(path, "cuda", 1), pace(path)
    calls = {way: Peer(gpu_peers.call, path, case.inputs, way) for way in ways}
    updates = {way: Peer(gpu_peers.update, path, batch, draws, way) for way in ways}
    our_update: dict[str, Timer] = {"tops, C": command_timer(path, "cuda", 4, "update")}
    return {
        f"Call: {preset}, {cameras} cameras": (case.timers, calls, case.check),
        f"Update: {preset}, {cameras} cameras, batch {batch}": (our_update, updates, None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=list(SIDES), default=list(SIDES))
    parser.add_argument("--cameras", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    parser.add_argument("--no-autotuning", action="store_true", help="spares PyTorch some minutes")
    options = parser.parse_args()
    ways = [way for way in gpu_peers.WAYS if not (options.no_autotuning and "autotuned" in way)]
    with tempfile.TemporaryDirectory() as folder:
        contests: dict[str, Any] = {}
        for preset in options.presets:
            contests |= start_contests(Path(folder, preset), preset, options.cameras, ways)
        for _, peers, check in contests.values():
            for way, peer in peers.items():
                output = peer.first_output.result()
                if check:
                    check(way, output)
        met = [
            compare(title, ours | peers, options.seconds, TARGET, pause=0)
            for title, (ours, peers, _) in contests.items()
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
