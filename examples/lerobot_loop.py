"""Drives a LeRobot robot with a policy trained on its recordings, planning while the arm moves.

    ./run python examples/lerobot_loop.py POLICY [INSTRUCTION] --joints 0 10 ...

The command drives a stand-in and prints each tick's targets. For a real arm, give `control` a
connected robot from `lerobot.robots`.
"""

import argparse
import json
import sys
import time
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

import tops

STATE, CAMERA_PREFIX = "observation.state", "observation.images."


class Robot(Protocol):
    """Its keys are motors, such as `elbow_flex.pos`, and cameras, such as `front`."""

    def get_observation(self) -> dict[str, Any]: ...
    def send_action(self, action: dict[str, Any]) -> object: ...


def as_recorded(policy: tops.Policy, reading: Mapping[str, Any]) -> dict[str, Any]:
    """A robot's reading under the keys that LeRobot gave it in the dataset."""
    motors = policy.config["state_names"]
    cameras = {key: key.removeprefix(CAMERA_PREFIX) for key in policy.cameras}
    if missing := [name for name in [*motors, *cameras.values()] if name not in reading]:
        raise tops.ObservationError(f"the robot reports {list(reading)}, and not {missing}")
    pictures = {key: reading[name] for key, name in cameras.items()}
    return {STATE: [reading[name] for name in motors]} | pictures


def control(robot: Robot, policy: tops.Policy, instruction: str | None, seconds: float) -> None:
    """One episode. After an error, nothing more is sent."""
    if policy.fps is None:
        raise tops.Error("the policy has no rate: train it with --fps")
    if instruction is not None:
        policy.select(instruction)  # keeps the text model out of the first tick
    policy.reset()
    for _ in range(round(seconds * policy.fps)):
        start = time.monotonic()
        action = policy.step(as_recorded(policy, robot.get_observation()), instruction)
        robot.send_action(dict(zip(policy.action_names, action.tolist(), strict=True)))
        # Counted from this tick, so that a slow one is never made up for by hurrying the arm.
        time.sleep(max(0, start + 1 / policy.fps - time.monotonic()))


class StandIn:
    """An arm that goes wherever it is sent, with cameras that see nothing."""

    def __init__(self, policy: tops.Policy, joints: list[float]) -> None:
        motors = policy.config["state_names"]
        if len(joints) != len(motors):
            raise tops.Error(f"--joints needs a number for each of {motors}")
        self.reading: dict[str, Any] = dict(zip(motors, joints, strict=True))
        for key in policy.cameras:
            self.reading[key.removeprefix(CAMERA_PREFIX)] = np.zeros(policy.inputs[key], np.uint8)

    def get_observation(self) -> dict[str, Any]:
        return self.reading

    def send_action(self, action: dict[str, Any]) -> None:
        self.reading |= action
        print(json.dumps(action))


def main() -> None:
    parser = argparse.ArgumentParser(description="Drives a stand-in for a LeRobot robot.")
    parser.add_argument("policy")
    parser.add_argument("instruction", nargs="?")
    parser.add_argument("--joints", type=float, nargs="+", required=True, help="where it starts")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--delay", type=int, default=2, help="the ticks that a plan may take")
    options = parser.parse_args()
    try:
        policy = tops.Policy(options.policy)
        policy.set_execution(delay=options.delay)
        control(StandIn(policy, options.joints), policy, options.instruction, options.seconds)
    except tops.Error as problem:
        sys.exit(f"lerobot_loop: {problem}")
    if policy.late_plans:
        print(f"{policy.late_plans} plans were late: raise --delay", file=sys.stderr)


if __name__ == "__main__":
    main()
