"""The TOPS method alone, for any network: a thin layer over <tops/flow.h>."""

import ctypes
import math
import operator
import secrets
from collections.abc import Callable
from ctypes import c_bool, c_double, c_float, c_int, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tops._library import Error, checked, function, solver_number

type Floats = NDArray[np.float32]
type Velocity = Callable[[Floats, float], ArrayLike]

_INT_MAX = 2**31 - 1
_OK, _INTERRUPTED = 0, 9  # of tops_status

_FloatPointer = ctypes.POINTER(c_float)
_Callback = ctypes.CFUNCTYPE(c_int, c_void_p, _FloatPointer, c_float, _FloatPointer, c_void_p)
_floats, _doubles, _ints = (
    np.ctypeslib.ndpointer(dtype, flags="C") for dtype in (np.float32, np.float64, np.int32)
)


class _Samples(ctypes.Structure):  # tops_samples
    _fields_ = (("count", c_int64), ("values", c_void_p), ("tasks", c_void_p))


class _Task(ctypes.Structure):  # tops_flow_task
    _fields_ = (
        ("components", c_int),
        ("rank", c_int),
        ("expansions", c_int),
        ("pooled", c_bool),
        ("spectrum", _FloatPointer),
        ("directions", _FloatPointer),
        ("rho", _FloatPointer),
    )


class _Diagnostics(ctypes.Structure):  # tops_flow_diagnostics
    _fields_ = (
        ("cost_share", c_double),
        ("isotropic_overlap", c_double),
        ("split_overlaps", c_double * 20),
        ("risk", c_double * 3),
        ("expansion_risk", c_double * 3),
    )


class _Handle(c_void_p):  # tops_flow *
    _free = staticmethod(function("tops_flow_free", None, c_void_p))

    def __del__(self) -> None:
        self._free(self)


_batch = (_Handle, c_int64, _ints)  # the flow, the count and the tasks
_fit = checked("tops_flow_fit", c_int, c_int, _Samples, _Samples, c_uint64, c_int, c_void_p)
_sample_source = checked("tops_flow_sample_source", *_batch, c_uint64, _floats)
_path = checked("tops_flow_path", *_batch, _floats, _floats, _floats, _floats, _floats)
_integrate = checked(
    "tops_flow_integrate", *_batch, _floats, _Callback, c_void_p, c_int, c_int, _floats
)
_reverse = checked("tops_reverse", c_int, c_int64, _floats, _Callback, c_void_p, c_int, _floats)
_describe = checked("tops_flow_describe", _Handle, c_int, c_void_p)
_source_moments = checked("tops_flow_source_moments", _Handle, c_int, _doubles, _doubles)
_diagnose = checked(
    "tops_flow_diagnose", _Handle, c_int, _Samples, c_void_p, c_uint64, c_int, c_void_p, _doubles
)


@dataclass(frozen=True, eq=False)
class FlowTask:
    """What was fitted for one task."""

    components: int  # of the source's mixture
    rank: int  # of each component
    pooled: bool  # the task had too few samples, and uses the fit over all tasks
    spectrum: Floats  # (D,) largest first
    directions: Floats  # (K, D) orthonormal: those with s > 1, in the order of the spectrum
    rho: Floats  # (K,)


class Risk(NamedTuple):
    """The risk bound's integral over time."""

    linear: float  # on the straight path
    scheduled: float  # on the fitted one
    optimal: float  # the least of any schedule


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Of one task. An overlap is NaN if either side has no expansion direction."""

    cost_share: float  # of the expansion directions
    loadings: NDArray[np.float64]  # shaped like a chunk
    isotropic_overlap: float  # with the directions that the Gaussian source would have
    split_overlaps: NDArray[np.float64]  # (20,) between random halves; NaN without two episodes
    risk: Risk  # over all directions
    expansion_risk: Risk


class Flow:
    """Each task's source and schedule. Made by `Flow.fit`; immutable, so threads may share it.

    Chunks are (N, D) or (N, H, A), of any real type, and results are float32 of the same shape.
    Beside chunks, `tasks` and `t` are (N,), or one value for all of them.
    """

    def __init__(self, handle: _Handle, chunk_shape: tuple[int, ...], task_count: int) -> None:
        self._handle = handle
        self._chunk_shape = chunk_shape
        self._size = math.prod(chunk_shape)
        self._task_count = task_count

    @classmethod
    def fit(
        cls,
        actions: ArrayLike,
        tasks: ArrayLike,
        reverse_images: ArrayLike | None = None,
        *,
        reverse_tasks: ArrayLike | None = None,
        seed: int = 0,
        threads: int = 0,
    ) -> Self:
        """Fits each task's source to its reverse images, and its schedule to its actions.

        Actions should be normalised to [-1, 1]. Without reverse images the source stays Gaussian.
        They have the actions' tasks unless `reverse_tasks` is given. `threads=0` uses every core.
        """
        actions = _chunks(actions, "actions")
        tasks = _per_row(_task_numbers(tasks, "tasks"), len(actions), "tasks")
        task_count = int(tasks.max(initial=0)) + 1
        bank = _Samples()
        if reverse_images is not None:
            images = _chunks(reverse_images, "reverse_images", like=actions.shape[1:])
            owners = (
                tasks if reverse_tasks is None else _task_numbers(reverse_tasks, "reverse_tasks")
            )
            owners = _per_row(owners, len(images), "reverse_tasks")
            bank = _Samples(len(images), images.ctypes.data, owners.ctypes.data)
        elif reverse_tasks is not None:
            raise Error("reverse_tasks is given, but reverse_images is not")
        handle = _Handle()
        _fit(
            _chunk_size(actions),
            task_count,
            _Samples(len(actions), actions.ctypes.data, tasks.ctypes.data),
            bank,
            _seed(seed),
            _integer(threads, "threads"),
            ctypes.byref(handle),
        )
        return cls(handle, actions.shape[1:], task_count)

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """(D,) or (H, A), as the fitted actions had."""
        return self._chunk_shape

    @property
    def task_count(self) -> int:
        """One more than the largest fitted task number."""
        return self._task_count

    def __repr__(self) -> str:
        return f"<tops.Flow chunk_shape={self.chunk_shape} task_count={self.task_count}>"

    def sample_source(self, tasks: ArrayLike, seed: int | None = None) -> Floats:
        """A starting point for each of `tasks`. Without a seed, every call gives new ones."""
        tasks = _task_numbers(tasks, "tasks")
        if tasks.ndim != 1:
            raise Error(f"tasks must be (N,), not {tasks.shape}")
        x0 = np.empty((len(tasks), *self._chunk_shape), np.float32)
        seed = secrets.randbits(64) if seed is None else _seed(seed)
        _sample_source(self._handle, len(tasks), tasks, seed, x0)
        return x0

    def path(
        self, x0: ArrayLike, x1: ArrayLike, t: ArrayLike, tasks: ArrayLike
    ) -> tuple[Floats, Floats]:
        """The points x_t between `x0` and `x1`, and the velocity targets u_t there."""
        x0, tasks = self._with_tasks(x0, tasks, "x0")
        x1 = _chunks(x1, "x1", like=self._chunk_shape)
        if len(x1) != len(x0):
            raise Error(f"x0 has {len(x0)} chunks, but x1 has {len(x1)}")
        t = _per_row(_reals(t, "t"), len(x0), "t")
        x_t, u_t = np.empty_like(x1), np.empty_like(x1)
        _path(self._handle, len(x0), tasks, x0, x1, t, x_t, u_t)
        return x_t, u_t

    def integrate(
        self,
        velocity: Velocity,
        x0: ArrayLike,
        tasks: ArrayLike,
        steps: int = 1,
        *,
        solver: str = "schedule",
    ) -> Floats:
        """Follows `velocity(x, t)` from t = 0 to 1, with "schedule", "euler" or "midpoint"."""
        x0, tasks = self._with_tasks(x0, tasks, "x0")
        x1 = np.empty_like(x0)
        method = solver_number(solver), _integer(steps, "steps")
        with _Field(velocity, x0.shape) as field:
            _integrate(self._handle, len(x0), tasks, x0, field, None, *method, x1)
        return x1

    def describe(self, task: int) -> FlowTask:
        """The task's expansion directions, their schedule, and the form of its source."""
        found = _Task()
        _describe(self._handle, _integer(task, "task"), ctypes.byref(found))
        return FlowTask(
            found.components,
            found.rank,
            found.pooled,
            spectrum=_copy(found.spectrum, (self._size,)),
            directions=_copy(found.directions, (found.expansions, self._size)),
            rho=_copy(found.rho, (found.expansions,)),
        )

    def spectrum(self, task: int) -> Floats:
        """How much the task's source must widen along each direction: s, largest first."""
        return self.describe(task).spectrum

    def source_moments(self, task: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The exact mean (D,) and covariance (D, D) of the task's source."""
        mean, covariance = np.empty(self._size), np.empty((self._size, self._size))
        _source_moments(self._handle, _integer(task, "task"), mean, covariance)
        return mean, covariance

    def diagnose(
        self,
        task: int,
        actions: ArrayLike,
        tasks: ArrayLike,
        episodes: ArrayLike | None = None,
        *,
        seed: int = 0,
        threads: int = 0,
    ) -> Diagnostics:
        """The method's diagnostics for one task. `actions` and `tasks` are those of the fit.

        `episodes` numbers each chunk's episode. Only the splits need it, and they are most of
        the work.
        """
        actions, tasks = self._with_tasks(actions, tasks, "actions")
        episodes = _task_numbers(0 if episodes is None else episodes, "episodes")
        episodes = _per_row(episodes, len(actions), "episodes")
        found, loadings = _Diagnostics(), np.empty(self._chunk_shape)
        _diagnose(
            self._handle,
            _integer(task, "task"),
            _Samples(len(actions), actions.ctypes.data, tasks.ctypes.data),
            episodes.ctypes.data,
            _seed(seed),
            _integer(threads, "threads"),
            ctypes.byref(found),
            loadings,
        )
        return Diagnostics(
            found.cost_share,
            loadings,
            found.isotropic_overlap,
            np.array(found.split_overlaps),
            Risk(*found.risk),
            Risk(*found.expansion_risk),
        )

    def _with_tasks(
        self, chunks: ArrayLike, tasks: ArrayLike, name: str
    ) -> tuple[Floats, NDArray[np.int32]]:
        chunks = _chunks(chunks, name, like=self._chunk_shape)
        return chunks, _per_row(_task_numbers(tasks, "tasks"), len(chunks), "tasks")


def reverse(velocity: Velocity, x1: ArrayLike, steps: int = 10) -> Floats:
    """The reverse images of chunks: follows `velocity(x, t)` from t = 1 to 0 by midpoint steps."""
    x1 = _chunks(x1, "x1")
    x0 = np.empty_like(x1)
    with _Field(velocity, x1.shape) as field:
        _reverse(_chunk_size(x1), len(x1), x1, field, None, _integer(steps, "steps"), x0)
    return x0


class _Field:
    """A velocity as a C callback. Exceptions cannot cross C, so it keeps one until C returns."""

    def __init__(self, velocity: Velocity, shape: tuple[int, ...]) -> None:
        if not callable(velocity):
            raise Error(f"velocity must be a function of (x, t), not {type(velocity).__name__}")
        self._velocity = velocity
        self._shape = shape
        self._raised: BaseException | None = None

    def __enter__(self) -> Any:
        return _Callback(self._evaluate)

    def __exit__(self, *_: object) -> None:
        if self._raised is not None:
            context = self._raised.__context__
            try:
                raise self._raised
            finally:  # raising here has chained it to the solver's own error
                self._raised.__context__ = context
                self._raised = None

    def _evaluate(self, _context: int, x: Any, t: float, v: Any, _error: int) -> int:
        try:
            # A copy, because the function may change x, or keep it after C has freed it.
            result = _reals(self._velocity(_copy(x, self._shape), t), "the velocity")
            if result.shape != self._shape:
                raise Error(f"the velocity is {result.shape}, but x is {self._shape}")
            ctypes.memmove(v, result.ctypes.data, result.nbytes)
        except BaseException as raised:
            self._raised = raised
            return _INTERRUPTED
        return _OK


def _copy(pointer: Any, shape: tuple[int, ...]) -> Floats:
    values = np.empty(shape, np.float32)
    ctypes.memmove(values.ctypes.data, pointer, values.nbytes)
    return values


def _array(values: ArrayLike, name: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as cause:
        raise Error(f"{name} is not an array: {cause}") from cause


def _reals(values: ArrayLike, name: str) -> Floats:
    array = _array(values, name)
    if array.dtype.kind not in "fiu":
        raise Error(f"{name} must hold real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):  # the library refuses the infinities
        return np.require(array, np.float32, ("C", "A"))


def _chunks(values: ArrayLike, name: str, like: tuple[int, ...] | None = None) -> Floats:
    chunks = _reals(values, name)
    if chunks.ndim not in (2, 3):
        raise Error(f"{name} must be (N, D) or (N, H, A), not {chunks.shape}")
    if like is not None:
        # Flat chunks stand for any (H, A), but (A, H) for (H, A) is a mistake.
        shape = chunks.shape[1:]
        if math.prod(shape) != math.prod(like) or (len(shape) == len(like) and shape != like):
            raise Error(f"{name} has chunks of {shape}, but the actions' are {like}")
    return chunks


def _chunk_size(chunks: Floats) -> int:
    return _integer(math.prod(chunks.shape[1:]), "the size of a chunk")


def _task_numbers(values: ArrayLike, name: str) -> NDArray[np.int32]:
    array = _array(values, name)
    if array.size > 0:
        if array.dtype.kind not in "iu":
            raise Error(f"{name} must hold integers, not {array.dtype}")
        if array.min() < 0 or array.max() >= _INT_MAX:
            raise Error(f"{name} runs from {array.min()} to {array.max()}: number tasks from 0 up")
    return np.require(array, np.int32, ("C", "A"))


def _per_row[T: np.generic](values: NDArray[T], count: int, name: str) -> NDArray[T]:
    if values.ndim == 0:
        return np.full(count, values, values.dtype)
    if values.shape != (count,):
        raise Error(f"{name} must be ({count},), one for each chunk, not {values.shape}")
    return values


def _integer(value: SupportsIndex, name: str, high: int = _INT_MAX) -> int:
    """Checked here, because ctypes would wrap it silently."""
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{name} must be an integer, not {value!r}") from None
    if not 0 <= number <= high:
        raise Error(f"{name} cannot be {number}")
    return number


def _seed(value: SupportsIndex) -> int:
    return _integer(value, "seed", high=2**64 - 1)
