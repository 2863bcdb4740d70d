"""Acting with a policy in this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from tops import Error, Policy
from tops.eval.libero.cameras import FRONT, MAX_SIDE, WRIST, Cameras, Picture
from tops.eval.libero.world import (
    ACTION_NAMES,
    FINGERS,
    JOINTS,
    ORIENTATION,
    POSITION,
    USUAL_STATE,
)
from tops.eval.policy import check_actions, dataset_columns
from tops.eval.simulator import Vector

_POSE = POSITION + ORIENTATION
_LONG_STATE = _POSE + _POSE + FINGERS + JOINTS  # the HDF5 files' keys, joined
_HDF5_KEYS = {
    "ee_pos": POSITION,
    "ee_ori": ORIENTATION,
    "ee_states": _POSE,
    "gripper_states": FINGERS,
    "joint_states": JOINTS,
}
# The steps along rows and columns that turn LIBERO's own pictures into each kind of dataset's.
_TURNS = {"upside-down": (1, 1), "upright": (-1, 1), "rotated": (-1, -1)}


class LocalActor:
    """Gives a policy the keys, columns and orientation of the dataset that it learned from."""

    def __init__(self, load_policy: Callable[[], Policy], executed: int | None = None) -> None:
        self.policy = policy = load_policy()
        self.executed: int = executed or policy.config["executed"]
        if executed:
            policy.set_execution(executed=executed)
        check_actions(policy, "libero", ACTION_NAMES)
        self._numbers = {
            key: _numbers_for(key, shape, policy.columns[key], dataset_columns(policy, key))
            for key, shape in policy.inputs.items()
            if key not in policy.cameras
        }
        self._views = {key: _view_for(key, policy.inputs[key]) for key in policy.cameras}
        if len({camera for camera, _ in self._views.values()}) < len(self._views):
            raise Error(f"two of the policy's cameras are one in LIBERO: {', '.join(self._views)}")
        orientation = policy.config["data"]["orientation"]
        if policy.cameras and orientation is None:
            raise Error(
                "the policy does not say which way up its pictures are, and LIBERO's datasets "
                f"differ: train it with --orientation {' or '.join(_TURNS)}"
            )
        self._rows, self._columns = _TURNS[orientation or "upright"]

    @contextmanager
    def episode(
        self, cameras: Cameras, text: str, seed: int
    ) -> Iterator[Callable[[Vector], Vector]]:
        self.policy.reset(seed)
        ticks = count()
        pictures: dict[str, Picture] = {}
        instruction = None if self.policy.tasks == [""] else text

        def act(state: Vector) -> Vector:
            if self.reads_pictures(next(ticks)):  # otherwise the old ones fill their places
                for key, (camera, side) in self._views.items():
                    pictures[key] = cameras.picture(camera, side)[:: self._rows, :: self._columns]
            numbers = {key: state[chosen] for key, chosen in self._numbers.items()}
            return self.policy.step({**numbers, **pictures}, instruction)

        yield act

    def reads_pictures(self, tick: int) -> bool:
        """A plan reads its own tick's pictures and, in some networks, those of the tick before."""
        return bool(-tick % self.executed < self.policy.config["network"]["image_frames"])


def _numbers_for(
    key: str, shape: tuple[int, ...], columns: list[int] | None, stored: int | None
) -> list[int]:
    """Where in the world's state the numbers of a policy's key are."""
    name = key.replace("/", ".").rpartition(".")[2]
    for layout in [_HDF5_KEYS[name]] if name in _HDF5_KEYS else [USUAL_STATE, _LONG_STATE]:
        if columns is None and shape == (len(layout),):
            return layout
        if columns is not None and max(columns) < len(layout) == (stored or len(layout)):
            return [layout[column] for column in columns]
    raise Error(
        f"the policy takes {key} {list(shape)}, but LIBERO gives a state of 8 numbers (position, "
        f"axis-angle, fingers) or of 21, or the keys {', '.join(_HDF5_KEYS)}"
    )


def _view_for(key: str, shape: tuple[int, ...]) -> tuple[str, int]:
    """The camera and the side of its picture."""
    if shape[0] != shape[1]:
        raise Error(f"the policy takes {key} {list(shape)}, but LIBERO's pictures are square")
    side = min(shape[0], MAX_SIDE)
    if "wrist" in key or "eye_in_hand" in key or key.endswith("image2"):
        return WRIST, side
    if "agentview" in key or key.endswith("image"):
        return FRONT, side
    raise Error(
        f"the policy takes the camera {key}, but LIBERO has two: a key with 'agentview' or "
        "ending in 'image', and a key with 'eye_in_hand' or 'wrist' or ending in 'image2'"
    )
