"""Push-T: a round agent pushes a T-shaped block onto a fixed target."""

import os
import warnings
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from tops.eval.simulator import Simulator, Step, Vector


class PushT(Simulator):
    name = "pusht"
    instructions: ClassVar[Mapping[str, str]] = {"pusht": "push the T-shaped block onto the target"}
    state_size = 5  # agent x and y, block x and y, block angle
    action_names = ("target x", "target y")
    max_steps = 300
    has_score = True

    def __init__(self, task: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        with warnings.catch_warnings(action="ignore"):  # pygame uses a deprecated module
            from gym_pusht.envs import PushTEnv

        self.environment = PushTEnv(obs_type="state")

    def reset(self, random: np.random.Generator) -> Vector:
        self.environment.np_random = random
        state, _ = self.environment.reset()
        return np.asarray(state)

    def step(self, action: Vector) -> Step:
        # The reward is the coverage over 0.95, capped at 1.
        state, reward, _, _, info = self.environment.step(action.astype(np.float64))
        return Step(state, bool(info["is_success"]), float(reward))
