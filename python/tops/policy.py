"""A trained policy, for a control loop."""

import ctypes
import json
import os
import threading
import weakref
from collections.abc import Mapping
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_int64, c_uint64, c_void_p
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tops._library import (
    Error,
    InstructionError,
    ObservationError,
    checked,
    function,
    solver_number,
)

_MAX_RANK = 5
_TYPES = {np.dtype(np.float32): 0, np.dtype(np.float64): 1, np.dtype(np.uint8): 2}  # tops_type


class _Input(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_int),
        ("shape", c_int64 * _MAX_RANK),
    )


class _Execution(ctypes.Structure):
    _fields_ = (("executed", c_int), ("delay", c_int), ("ensemble", c_bool), ("decay", c_double))


_open = checked("tops_policy_open", c_char_p, c_char_p, POINTER(c_void_p))
_close = function("tops_policy_close", None, c_void_p)
_config = function("tops_policy_config", c_char_p, c_void_p)
_create = checked("tops_runner_create", c_void_p, c_int, c_uint64, POINTER(c_void_p))
_destroy = function("tops_runner_destroy", None, c_void_p)
_set_solver = checked("tops_runner_set_solver", c_void_p, c_int, c_int)
_set_execution = checked("tops_runner_set_execution", c_void_p, _Execution)
_late_plans = function("tops_runner_late_plans", c_int64, c_void_p)
_set_seed = function("tops_runner_set_seed", None, c_void_p, c_uint64)
_set_nearest = function("tops_runner_set_nearest", None, c_void_p, c_bool)
_select = checked("tops_runner_select", c_void_p, c_char_p, POINTER(c_int), POINTER(c_float))
_evaluations = function("tops_runner_evaluations", c_int, c_void_p)
_reset = function("tops_runner_reset", None, c_void_p)
_step = checked("tops_runner_step", c_void_p, c_void_p, c_int, c_char_p, c_void_p)
_predict = checked("tops_runner_predict", c_void_p, c_void_p, c_int, c_char_p, c_void_p, c_void_p)


def _release(runner: c_void_p, policy: c_void_p) -> None:
    _destroy(runner)
    _close(policy)


def _dense(key: str, value: ArrayLike, is_camera: bool) -> NDArray[Any]:
    """As a dense array of a type that the library takes, without a copy if it already is one."""
    try:
        array = np.asarray(value, order="C")
        if array.dtype not in _TYPES or (array.dtype == np.uint8 and not is_camera):
            array = array.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as problem:
        raise ObservationError(f"'{key}' is not an array of real numbers: {problem}") from None
    if array.ndim > _MAX_RANK:
        raise ObservationError(f"'{key}' has the shape {array.shape}, which has too many axes")
    return array


def _encode(instruction: str | None) -> bytes | None:
    if instruction is None:
        return None
    if not isinstance(instruction, str) or "\0" in instruction:
        raise InstructionError(f"the instruction must be text, not {instruction!r:.200}")
    return instruction.encode(errors="surrogatepass")  # the library names what is not UTF-8


def _whole(name: str, value: int, kind: type[c_int | c_uint64] = c_int) -> int:
    """ctypes would wrap a large number round, and name no argument for one that is not whole."""
    if not isinstance(value, int | np.integer) or kind(value).value != value:
        raise Error(f"{name} must be a whole number within its range, not {value!r:.200}")
    return value


class Policy:
    """Observations in, actions out, both in the dataset's keys and units.

    `threads` is 0 for every core. `solver` and `steps` replace the policy's own. With `nearest`,
    meant for benchmarks, no instruction is refused. Calls release the GIL, and those on one Policy
    take turns: give each arm its own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: str = "cpu",
        threads: int = 1,
        seed: int = 0,
        solver: str | None = None,
        steps: int | None = None,
        nearest: bool = False,
    ) -> None:
        policy, self._runner = c_void_p(), c_void_p()
        weakref.finalize(self, _release, self._runner, policy).atexit = False
        if os.path.isdir(path):  # a run
            path = os.path.join(path, "policy.safetensors")
        _open(os.fsencode(path), str(device).encode(), policy)
        _create(policy, _whole("threads", threads), _whole("seed", seed, c_uint64), self._runner)

        config: dict[str, Any] = json.loads(_config(policy))
        self.config = config
        self.inputs: dict[str, tuple[int, ...]] = {
            entry["key"]: tuple(entry["shape"]) for entry in config["inputs"]
        }
        self.columns: dict[str, list[int] | None] = {
            entry["key"]: entry["columns"] for entry in config["inputs"]
        }
        self.cameras: list[str] = [entry["key"] for entry in config["inputs"] if entry["camera"]]
        self.tasks: list[str] = config["tasks"]
        self.fps: float | None = config["fps"]
        self.action_names: list[str] = config["action_names"]
        self.horizon: int = config["network"]["horizon"]
        self.solver: str = config["solver"] if solver is None else solver
        self.steps: int = config["solver_steps"] if steps is None else steps
        _set_solver(self._runner, solver_number(self.solver), _whole("steps", self.steps))
        _set_nearest(self._runner, nearest)
        self.evaluations: int = _evaluations(self._runner)

        self._lock = threading.Lock()
        self._inputs = (_Input * len(self.inputs))(*(_Input(key.encode()) for key in self.inputs))
        self._slots = dict(zip(self.inputs, self._inputs, strict=True))
        self._chunk = np.empty((self.horizon, len(self.action_names)), np.float32)
        self._chunk_address = self._chunk.ctypes.data

    def __reduce__(self) -> NoReturn:
        """A copy would go on using the runner after this one has freed it."""
        raise Error("a Policy cannot be copied or pickled: open its file again")

    def set_execution(
        self,
        *,
        executed: int | None = None,
        delay: int = 0,
        ensemble: bool = False,
        decay: float = 0.01,
    ) -> None:
        """How `step` plays chunks. What is left out returns to its default.

        It plans every `executed` ticks. With a `delay`, it plans on another thread, and each chunk
        fades in that many ticks after its observation. With `ensemble`, it averages all the chunks
        that reach a tick, and each weighs exp(-decay) times as much as the one before it.
        """
        execution = _Execution(
            0 if executed is None else _whole("executed", executed),
            _whole("delay", delay),
            ensemble,
            decay,
        )
        with self._lock:
            _set_execution(self._runner, execution)

    @property
    def late_plans(self) -> int:
        """How often `step` has waited for a plan that outlasted the delay."""
        with self._lock:
            return int(_late_plans(self._runner))

    def reset(self, seed: int | None = None) -> None:
        """Begins a new episode, with a new seed if one is given."""
        with self._lock:
            if seed is not None:
                _set_seed(self._runner, _whole("seed", seed, c_uint64))
            _reset(self._runner)

    def select(self, instruction: str) -> tuple[str, float]:
        """The task that an instruction selects, and how surely. The answer is remembered."""
        task, confidence = c_int(), c_float()
        with self._lock:
            _select(self._runner, _encode(instruction), task, confidence)
        return self.tasks[task.value], confidence.value

    def step(
        self, obs: Mapping[str, ArrayLike], instruction: str | None = None
    ) -> NDArray[np.float32]:
        """The next action (A). Call it once each tick: it keeps the history and the chunk."""
        with self._lock:
            arrays = self._point_at(obs)
            _step(
                self._runner, self._inputs, len(arrays), _encode(instruction), self._chunk_address
            )
            return np.array(self._chunk[0])

    def predict(
        self,
        obs: Mapping[str, ArrayLike],
        instruction: str | None = None,
        source: ArrayLike | None = None,
    ) -> NDArray[np.float32]:
        """A whole chunk (H, A), which depends only on the arguments and the seed.

        `source` is a source sample to start from, in place of a drawn one.
        """
        address = None
        if source is not None:
            source = np.ascontiguousarray(source, np.float32)
            shape = (self.horizon, self.config["network"]["action_size"])
            if source.shape != shape:
                raise Error(f"the source has the shape {source.shape}, not {shape}")
            address = source.ctypes.data
        with self._lock:
            arrays, text = self._point_at(obs), _encode(instruction)
            _predict(self._runner, self._inputs, len(arrays), text, address, self._chunk_address)
            return self._chunk.copy()

    def _point_at(self, obs: Mapping[str, ArrayLike]) -> list[NDArray[Any] | None]:
        """Points the inputs at arrays, which the caller must hold until the library returns."""
        if not isinstance(obs, Mapping):
            raise ObservationError(f"the observation must map keys to arrays: {self.inputs}")
        arrays: list[NDArray[Any] | None] = []
        for key, slot in self._slots.items():
            array = _dense(key, obs[key], key in self.cameras) if key in obs else None
            arrays.append(array)
            slot.data = None if array is None else array.ctypes.data
            if array is not None:
                slot.type, slot.rank, slot.shape = _TYPES[array.dtype], array.ndim, array.shape
        return arrays
