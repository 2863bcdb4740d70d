"""Timing several ways of doing one thing, in turns, so that they meet the same machine."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ROUNDS = 3


class Timing(NamedTuple):
    median: float
    p99: float


type Timer = Callable[[float], Timing]  # runs for about that many seconds


def timer(work: Callable[[], object]) -> Timer:
    def measure(seconds: float) -> Timing:
        work()
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < 3 or time.perf_counter() < end:
            began = time.perf_counter()
            work()
            times.append(1000 * (time.perf_counter() - began))
        return Timing(*np.percentile(times, [50, 99]).tolist())

    return measure


def compare(
    title: str, timers: dict[str, Timer], seconds: float, target: float, pause: float = 0.3
) -> bool:
    rounds: dict[str, list[Timing]] = {name: [] for name in timers}
    for _ in range(ROUNDS):
        for name, measure in timers.items():
            time.sleep(pause)  # until the last one's threads have stopped spinning
            rounds[name].append(measure(seconds))
    timings = {name: Timing(*np.median(runs, axis=0).tolist()) for name, runs in rounds.items()}
    best = min(timing.median for name, timing in timings.items() if not name.startswith("tops"))

    print(f"\n{title:44} {'median ms':>10} {'p99 ms':>10}  best peer / this")
    for name, timing in timings.items():
        print(f"  {name:42} {timing.median:10.3f} {timing.p99:10.3f}  {best / timing.median:.2f}")
    met = all(best / t.median >= target for name, t in timings.items() if name.startswith("tops"))
    print(f"  target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
