"""What a simulator offers to the rollout code."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.floating[Any]]


class Purpose(IntEnum):
    EVALUATION = 0
    RECORDING = 1


@dataclass(frozen=True)
class Episode:
    """Names an episode. All that is random in it follows from these fields."""

    purpose: Purpose
    seed: int
    task: str
    number: int

    def random(self) -> np.random.Generator:
        """A stream of its own: no choice of seed gives an evaluation the stream of a recording."""
        key = (self.purpose, self.number, *self.task.encode())
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


class Step(NamedTuple):
    state: Vector
    success: bool
    score: float = 0.0  # from 0 to 1, where the simulator has one


class Simulator(ABC):
    """One task's environment, reused between episodes.

    The simulator's package is optional, so only the constructor may import it.
    """

    name: ClassVar[str]  # on the command line, and of the extra that installs it
    instructions: ClassVar[Mapping[str, str]]  # by task name
    state_size: ClassVar[int]
    action_names: ClassVar[tuple[str, ...]]
    max_steps: ClassVar[int]
    has_score: ClassVar[bool] = False

    @abstractmethod
    def __init__(self, task: str) -> None: ...

    @abstractmethod
    def reset(self, random: np.random.Generator) -> Vector:
        """The first state of an episode that owes nothing to earlier ones."""

    @abstractmethod
    def step(self, action: Vector) -> Step: ...
