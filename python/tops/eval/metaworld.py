"""Meta-World MT10: ten tasks for a Sawyer arm, with the goal in the state."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from tops.eval.simulator import Simulator, Step, Vector


class MetaWorld(Simulator):
    name = "metaworld"
    instructions: ClassVar[Mapping[str, str]] = {
        "reach-v3": "reach the goal position",
        "push-v3": "push the puck to the goal",
        "pick-place-v3": "pick up the puck and carry it to the goal",
        "door-open-v3": "open the door",
        "drawer-open-v3": "open the drawer",
        "drawer-close-v3": "close the drawer",
        "button-press-topdown-v3": "press the button from above",
        "peg-insert-side-v3": "insert the peg into the hole from the side",
        "window-open-v3": "slide the window open",
        "window-close-v3": "slide the window shut",
    }
    state_size = 39  # hand and objects (18), the same a step earlier, goal (3)
    action_names = ("dx", "dy", "dz", "grip")
    max_steps = 160
    fps = 80

    def __init__(self, task: str) -> None:
        os.environ.setdefault("MUJOCO_GL", "disable")  # nothing is drawn, so load no OpenGL
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE

        build: Any = ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-goal-observable"]
        self.environment = build(seed=0)
        self.environment.seeded_rand_vec = True  # draw positions from np_random

    def reset(self, random: np.random.Generator) -> Vector:
        # The benchmark's own task list has only 50 positions, so draw a new one by the same rule.
        # Freeze it before the reset, which places the objects twice: if the two places differed,
        # the first state of the drawer and window tasks would show the wrong one.
        self.environment.np_random = random
        self.environment._freeze_rand_vec = False
        self.environment.reset_model()
        self.environment._freeze_rand_vec = True
        state, _ = self.environment.reset()
        return np.asarray(state)

    def step(self, action: Vector) -> Step:
        state, _, _, _, info = self.environment.step(action)
        return Step(state, bool(info["success"]))
