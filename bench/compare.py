"""Times tops beside PyTorch and ONNX Runtime: whole policy calls, and whole training updates.

Each peer runs the same network with the same weights, and its actions are checked against ours.
All take turns, so that they meet the same machine. Exits with 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import peers
import tops
import twin
from timing import Timer, Timing, compare, timer

# How many times as fast as the best peer tops must be.
CALL_TARGET = 1.0
UPDATE_TARGETS = {"small": 1.2, "paper": 1.0}

SIDES = {"small": 64, "paper": 128}  # the presets' own, since the peers do not resize
STATE_SIZE, ACTION_SIZE = 8, 10


def run_tops(*arguments: object) -> Any:
    command = ["tops", *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def train_briefly(folder: Path, preset: str, cameras: int) -> Path:
    """Trained on random walks, so that no weight is zero. Speed does not depend on the values."""
    rng, frames, side = np.random.default_rng(0), 160, SIDES[preset]
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / "demos.hdf5", "w") as file:
        demo = file.create_group("data/demo_0")
        demo["actions"] = rng.normal(size=(frames, ACTION_SIZE)).cumsum(0)
        demo["obs/state"] = rng.normal(size=(frames, STATE_SIZE)).cumsum(0)
        for i in range(cameras):
            demo[f"obs/camera{i}_image"] = rng.integers(0, 256, (frames, side, side, 3), np.uint8)
    options = ["--preset", preset, "--steps", 8, "--batch", 8, "--vision-model", "none"]
    options += ["--device", "cpu", "--cache", folder / "cache", "--out", folder / "run"]
    run_tops("train", folder / "demos.hdf5", *options)
    return folder / "run/policy.safetensors"


def pace(path: Path, device: str) -> tuple[int, int]:
    """The observations in an update of this policy's preset, and the draws for each."""
    (row,) = run_tops("bench", path, "--device", device, "--seconds", 0.001)["results"]
    return row["batch"], row["draws"]


def command_timer(path: Path, device: str, threads: int, what: str) -> Timer:
    def measure(seconds: float) -> Timing:
        options = ["--device", device, "--threads", threads, "--seconds", seconds]
        only = ["--calls-only"] if what == "call" else []
        (row,) = run_tops("bench", path, *options, *only)["results"]
        return Timing(row[f"{what}_ms"], row[f"{what}_p99_ms"])

    return measure


class CallCase:
    """One observation and source sample, with our timers and our answer."""

    def __init__(self, path: Path, device: str, threads: int) -> None:
        policy, (config, stored) = tops.Policy(path, device, threads), twin.read(path)
        rng, sizes = np.random.default_rng(1), config["network"]
        state = rng.uniform(stored["state.low"], stored["state.high"], (2, STATE_SIZE))
        obs: dict[str, Any] = {"state": state.astype(np.float32)}
        for key in policy.cameras:
            obs[key] = rng.integers(0, 256, (sizes["image_frames"], *policy.inputs[key]), np.uint8)
        source = rng.normal(0, 0.3, (sizes["horizon"], ACTION_SIZE)).astype(np.float32)

        self.inputs = [source, *obs.values()]
        self.exact = tops.Policy(path, "cpu").predict(obs, source=source)
        self.scale = stored["action.scale"].numpy()
        self.check("tops", policy.predict(obs, source=source))
        self.timers = {
            "tops, C": command_timer(path, device, threads, "call"),
            "tops, Python": timer(lambda: policy.predict(obs)),
        }

    def check(self, name: str, chunk: peers.Array, allowed: float = 2e-3) -> None:
        if not (miss := np.abs((chunk - self.exact) / self.scale).max()) <= allowed:
            raise SystemExit(f"{name} differs from tops in float32 by {miss} of the actions' range")


def call_timers(path: Path, threads: int) -> dict[str, Timer]:
    case = CallCase(path, "cpu", threads)
    works = peers.calls(twin.Call(path), case.inputs, threads, path.parent)
    for name, work in works.items():
        case.check(name, work())
    return case.timers | {name: timer(work) for name, work in works.items()}


def update_timers(path: Path, threads: int) -> dict[str, Timer]:
    works = peers.updates(path, *pace(path, "cpu"), threads)
    return {"tops, C": command_timer(path, "cpu", threads, "update")} | {
        name: timer(work) for name, work in works.items()
    }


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
