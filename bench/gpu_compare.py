"""Times tops beside PyTorch on a GPU: whole policy calls, and whole training updates.

As compare.py does on a CPU. Each of PyTorch's ways has a process of its own, so that all of them
compile at once. They share the GPU while they tune themselves, which could cost them a little.
Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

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


class Contest(NamedTuple):
    title: str
    ours: dict[str, Timer]
    peers: dict[str, Peer]
    case: CallCase | None = None  # that checks the peers' answers

    def await_peers(self) -> None:
        for way, peer in self.peers.items():
            output = peer.first_output.result()
            if self.case:  # more loosely than ours: this is only to know that the work is the same
                self.case.check(way, output, allowed=1e-2)

    def hold(self, seconds: float) -> bool:
        return compare(self.title, self.ours | dict(self.peers), seconds, TARGET, pause=0)


def start_contests(preset: str, path: Path, ways: list[str]) -> list[Contest]:
    case, (batch, draws) = CallCase(path, "cuda", 1), pace(path, "cuda")
    calls = {way: Peer(gpu_peers.call, path, case.inputs, way) for way in ways}
    updates = {way: Peer(gpu_peers.update, path, batch, draws, way) for way in ways}
    our_update = {"tops, C": command_timer(path, "cuda", 4, "update")}
    return [
        Contest(f"Call: {preset}", case.timers, calls, case),
        Contest(f"Update: {preset}, batch {batch}", our_update, updates),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=list(SIDES), default=list(SIDES))
    parser.add_argument("--cameras", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    parser.add_argument("--no-autotuning", action="store_true", help="spares PyTorch some minutes")
    options = parser.parse_args()
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")  # in each peer
    ways = [way for way in gpu_peers.WAYS if not (options.no_autotuning and "autotuned" in way)]
    with tempfile.TemporaryDirectory() as folder:
        paths = {p: train_briefly(Path(folder, p), p, options.cameras) for p in options.presets}
        contests = [c for p, path in paths.items() for c in start_contests(p, path, ways)]
        for contest in contests:
            contest.await_peers()
        met = [contest.hold(options.seconds) for contest in contests]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
