"""One LIBERO task's simulation, which draws only when asked."""

import gc
from contextlib import suppress
from typing import Any

import numpy as np

from tops.eval.libero import package
from tops.eval.libero.cameras import Cameras
from tops.eval.simulator import Step, Vector

FPS = 20
ACTION_NAMES = ("dx", "dy", "dz", "turn x", "turn y", "turn z", "grip")

# The state's numbers. The first eight are the usual LIBERO state.
POSITION, ORIENTATION, FINGERS, JOINTS = [0, 1, 2], [3, 4, 5], [6, 7], list(range(8, 15))
USUAL_STATE = POSITION + ORIENTATION + FINGERS

_SENSORS = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos", "robot0_joint_pos")
_IDLE = np.array([0, 0, 0, 0, 0, 0, -1.0])
_IDLE_STEPS = 10  # objects start a little above the table


class World:
    def __init__(self, suite: str, task: str) -> None:
        self.task = task
        self._starts = package.fixed_starts(suite, task)
        self.environment = package.environment_class()(
            str(package.definition(suite, task)),
            use_camera_obs=False,
            has_offscreen_renderer=False,
            hard_reset=False,  # which would build the scene again, for seconds
            ignore_done=True,
            control_freq=FPS,
        ).env
        for name, sensor in self.environment._observables.items():
            sensor.set_enabled(name in _SENSORS)
            sensor.set_active(name in _SENSORS)
        self._model = self.environment.sim.model._model
        self._site_colours = self._model.site_rgba.copy()
        self.cameras = Cameras(self._model, self.environment.sim.data._data)

    def close(self) -> None:
        """Frees the scene now. Its textures take hundreds of megabytes."""
        self.cameras.close()
        del self.cameras, self._model, self.environment
        gc.collect()  # robosuite's objects refer to each other

    def reset(self, random: np.random.Generator, fixed_start: int | None) -> Vector:
        """From one of the benchmark's initial states, or else from LIBERO's own random reset."""
        from robosuite.utils.errors import RandomizationError

        environment = self.environment
        # What robosuite's soft reset would carry over from the last episode.
        gripper = environment.robots[0].gripper
        gripper.current_action = np.zeros(gripper.dof)
        self._model.site_rgba[:] = self._site_colours
        # An initial state leaves out the furniture, so even then the reset's draws count.
        environment.seed(int(random.integers(2**32)))
        while True:
            with suppress(RandomizationError):
                environment.reset()
                break
        if fixed_start is not None:
            environment.sim.set_state_from_flattened(self._starts[fixed_start])
            environment.sim.forward()
            environment._post_process()
            environment._update_observables(force=True)
        for _ in range(_IDLE_STEPS):
            state = self.step(_IDLE).state
        return state

    def step(self, action: Vector) -> Step:
        sensed, _, success, _ = self.environment.step(action.astype(np.float64))
        return Step(state_from(sensed), bool(success))


def state_from(sensed: dict[str, Any]) -> Vector:
    from robosuite.utils.transform_utils import quat2axisangle

    position, quaternion, fingers, joints = (sensed[name] for name in _SENSORS)
    # The angle runs from 0 to 2π as in the recordings. The hand stays near π, so never wrap it.
    return np.concatenate([position, quat2axisangle(quaternion.copy()), fingers, joints])
