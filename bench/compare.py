"""Times tops beside PyTorch and ONNX Runtime: whole policy calls, and whole training updates.

Each peer runs the same network with the same weights, and its actions are checked against ours.
All take turns, so that they meet the same machine. Exits with 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

import peers
import tops
import twin

# How many times as fast as the best peer tops must be.
CALL_TARGET = 1.0
UPDATE_TARGETS = {"small": 1.2, "paper": 1.0}

SIDES = {"small": 64, "paper": 128}  # the presets' own, since the peers do not resize
STATE_SIZE, ACTION_SIZE = 8, 10
ROUNDS = 3


class Timing(NamedTuple):
    median: float
    p99: float


type Timer = Callable[[float], Timing]  # runs for about that many seconds


def run_tops(*arguments: object) -> Any:
    command = ["tops", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def train_briefly(folder: Path, preset: str, cameras: int) -> Path:
    """Trained on random walks, so that no weight is zero. Speed does not depend on the values."""
    rng, frames, side = np.random.default_rng(0), 160, SIDES[preset]
    with h5py.File(folder / "demos.hdf5", "w") as file:
        demo = file.create_group("data/demo_0")
        demo["actions"] = rng.normal(size=(frames, ACTION_SIZE)).cumsum(0)
        demo["obs/state"] = rng.normal(size=(frames, STATE_SIZE)).cumsum(0)
        for i in range(cameras):
            demo[f"obs/camera{i}_image"] = rng.integers(0, 256, (frames, side, side, 3), np.uint8)
    options = ["--preset", preset, "--steps", 8, "--batch", 8, "--vision-model", "none"]
    run_tops(
        "train",
        folder / "demos.hdf5",
        *options,
        "--cache",
        folder / "cache",
        "--out",
        folder / "run",
    )
    return folder / "run/policy.safetensors"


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


def command_timer(path: Path, threads: int, what: str) -> Timer:
    def measure(seconds: float) -> Timing:
        only = ["--calls-only"] if what == "call" else []
        output = run_tops("bench", path, "--threads", threads, "--seconds", seconds, *only)
        (row,) = output["results"]
        return Timing(row[f"{what}_ms"], row[f"{what}_p99_ms"])

    return measure


def call_timers(path: Path, threads: int) -> dict[str, Timer]:
    policy, call = tops.Policy(path, threads=threads), twin.Call(path)
    rng, sizes = np.random.default_rng(1), call.network.sizes
    low, high = call.stored["state.low"].numpy(), call.stored["state.high"].numpy()
    obs: dict[str, Any] = {"state": rng.uniform(low, high, (2, STATE_SIZE)).astype(np.float32)}
    for key in policy.cameras:
        obs[key] = rng.integers(0, 256, (sizes.image_frames, *policy.inputs[key]), np.uint8)
    source = rng.normal(0, 0.3, (sizes.horizon, ACTION_SIZE)).astype(np.float32)
    ours, scale = policy.predict(obs, source=source), call.stored["action.scale"].numpy()

    timers = {"tops, C": command_timer(path, threads, "call")}
    timers["tops, Python"] = timer(lambda: policy.predict(obs))
    for name, work in peers.calls(call, [source, *obs.values()], threads, path.parent).items():
        if (miss := np.abs((work() - ours) / scale).max()) > 2e-3:
            raise SystemExit(f"{name} differs from tops by {miss} of the actions' range")
        timers[name] = timer(work)
    return timers


def update_timers(path: Path, threads: int) -> dict[str, Timer]:
    (row,) = run_tops("bench", path, "--seconds", 0.001)["results"]
    works = peers.updates(path, row["batch"], row["draws"], threads)
    return {"tops, C": command_timer(path, threads, "update")} | {
        name: timer(work) for name, work in works.items()
    }


def compare(title: str, timers: dict[str, Timer], seconds: float, target: float) -> bool:
    rounds: dict[str, list[Timing]] = {name: [] for name in timers}
    for _ in range(ROUNDS):
        for name, measure in timers.items():
            time.sleep(0.3)  # until the last one's threads have stopped spinning
            rounds[name].append(measure(seconds))
    timings = {name: Timing(*np.median(runs, axis=0).tolist()) for name, runs in rounds.items()}
    best = min(timing.median for name, timing in timings.items() if not name.startswith("tops"))

    print(f"\n{title:44} {'median ms':>10} {'p99 ms':>10}  best peer / this")
    for name, timing in timings.items():
        print(f"  {name:42} {timing.median:10.3f} {timing.p99:10.3f}  {best / timing.median:.2f}")
    met = all(best / t.median >= target for name, t in timings.items() if name.startswith("tops"))
    print(f"  target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=list(SIDES), default=list(SIDES))
    parser.add_argument("--cameras", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="of each turn")
    parser.add_argument("--calls-only", action="store_true")
    options = parser.parse_args()
    met = True
    for preset in options.presets:
        with tempfile.TemporaryDirectory() as folder:
            path = train_briefly(Path(folder), preset, options.cameras)
            title = f"{preset}, {options.cameras} cameras, {options.threads} threads"
            timers = call_timers(path, options.threads)
            met &= compare(f"Call: {title}", timers, options.seconds, CALL_TARGET)
            if not options.calls_only:
                timers = update_timers(path, options.threads)
                met &= compare(f"Update: {title}", timers, options.seconds, UPDATE_TARGETS[preset])
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
