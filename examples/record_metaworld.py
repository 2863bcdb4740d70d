"""Record Meta-World's scripted experts, as one robomimic-style HDF5 file a task.

./run python examples/record_metaworld.py runs/mt10-data
./run tops train runs/mt10-data --out runs/mt10
./run python -m tops.eval metaworld runs/mt10/policy.safetensors
"""

import argparse
import io
import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from tops.eval.metaworld import MetaWorld
from tops.eval.options import Parser, count, seed
from tops.eval.simulator import Episode, Purpose, Vector

STEPS_AFTER_SUCCESS = 10  # so that the motion which finishes a task is not only at a chunk's end


class Demonstration(NamedTuple):
    states: list[Vector]  # each was seen before the action of the same index
    actions: list[Vector]


def demonstrate(simulator: MetaWorld, expert: Any, episode: Episode) -> Demonstration | None:
    """One episode of the expert, or None if it fails."""
    states: list[Vector] = []
    actions: list[Vector] = []
    state = simulator.reset(episode.random())
    length, succeeded = simulator.max_steps, False
    while len(actions) < length:
        # Some experts write to the state they are given.
        action = np.clip(expert.get_action(state.copy()), -1, 1)
        states.append(state)
        actions.append(action)
        state, success, _ = simulator.step(action)
        if success and not succeeded:
            length, succeeded = len(actions) + STEPS_AFTER_SUCCESS, True
    return Demonstration(states, actions) if succeeded else None


def record(task: str, episodes: int, seed: int) -> tuple[list[Demonstration], int]:
    """That many successful demonstrations, and the number of failures on the way."""
    expert_class: Any = ENV_POLICY_MAP[task]
    simulator, expert = MetaWorld(task), expert_class()
    kept: list[Demonstration] = []
    discarded = 0
    while len(kept) < episodes:
        episode = Episode(Purpose.RECORDING, seed, task, number=len(kept) + discarded)
        if demonstration := demonstrate(simulator, expert, episode):
            kept.append(demonstration)
        else:
            discarded += 1
    return kept, discarded


def encode(task: str, demonstrations: list[Demonstration]) -> bytes:
    contents = io.BytesIO()
    with h5py.File(contents, "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps(
            {"env_name": task, "env_kwargs": {"control_freq": MetaWorld.fps}}
        )
        data.attrs["problem_info"] = json.dumps(
            {"language_instruction": MetaWorld.instructions[task]}
        )
        data.attrs["total"] = sum(len(actions) for _, actions in demonstrations)
        for number, (states, actions) in enumerate(demonstrations):
            demo = data.create_group(f"demo_{number}")
            demo.attrs["num_samples"] = len(actions)
            demo["actions"] = np.array(actions, np.float32)
            demo["obs/state"] = np.array(states, np.float32)
    return contents.getvalue()


def save(path: Path, contents: bytes) -> None:
    if path.exists() and path.read_bytes() != contents:
        sys.exit(f"error: {path} holds something else: remove it or choose another folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def parse_options() -> argparse.Namespace:
    tasks = list(MetaWorld.instructions)
    parser = Parser(description="Record Meta-World's scripted experts on the MT10 tasks.")
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder to write to")
    parser.add_argument("--episodes", type=count, default=25, metavar="N", help="a task (25)")
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks, metavar="NAME")
    parser.add_argument("--seed", type=seed, default=0, metavar="N")
    return parser.parse(sys.argv[1:])


def main() -> None:
    options = parse_options()
    warnings.filterwarnings("ignore", "Constant.* may be too high")  # experts rely on clipping
    for task in options.tasks:
        demonstrations, discarded = record(task, options.episodes, options.seed)
        path = options.out / f"{task}.hdf5"
        try:
            save(path, encode(task, demonstrations))
        except OSError as error:
            sys.exit(f"error: {error}")
        print(f"{path}: {len(demonstrations)} demonstrations, {discarded} discarded", flush=True)


if __name__ == "__main__":
    main()
