"""What evaluation needs of a policy, and how a simulator's state and tasks reach it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from tops import Error
from tops.eval.simulator import Simulator, Vector


class Policy(Protocol):
    """The part of `tops.Policy` that a rollout uses."""

    @property
    def inputs(self) -> Mapping[str, tuple[int, ...]]: ...
    @property
    def columns(self) -> Mapping[str, Sequence[int] | None]: ...
    @property
    def tasks(self) -> Sequence[str]: ...
    @property
    def action_names(self) -> Sequence[str]: ...

    @property
    def config(self) -> Mapping[str, Any]: ...

    def reset(self, seed: int | None = None) -> None: ...
    def step(self, obs: Mapping[str, Vector], instruction: str | None = None) -> Vector: ...


def check_fit(policy: Policy, simulator: type[Simulator]) -> None:
    if not _takes_state(policy, simulator.state_size):
        inputs = ", ".join(f"{key} {list(shape)}" for key, shape in policy.inputs.items())
        has_cameras = any(len(shape) > 1 for shape in policy.inputs.values())
        raise Error(
            f"the policy takes {inputs}, but {simulator.name} gives one state of "
            f"{simulator.state_size} numbers{': train with --cameras none' if has_cameras else ''}"
        )
    check_actions(policy, simulator.name, simulator.action_names)


def check_actions(policy: Policy, simulator: str, action_names: Sequence[str]) -> None:
    if len(policy.action_names) != len(action_names):
        raise Error(
            f"the policy's action has {_numbers(policy.action_names)}, "
            f"but {simulator} takes {_numbers(action_names)}"
        )


def dataset_columns(policy: Policy, key: str) -> int | None:
    """How many a key's columns were chosen from, if the policy says."""
    return {entry["key"]: entry.get("dataset_columns") for entry in policy.config["inputs"]}.get(
        key
    )


def observation(policy: Policy, state: Vector) -> dict[str, Vector]:
    """The state under the policy's own key, cut to the columns that it was trained on."""
    (key,) = policy.inputs
    columns = policy.columns.get(key)
    return {key: state if columns is None else state[list(columns)]}


def instruction(policy: Policy, simulator: type[Simulator], task: str) -> str | None:
    if task in policy.tasks:
        return task
    has_no_text = list(policy.tasks) == [""]
    nothing_to_choose = len(policy.tasks) == len(simulator.instructions) == 1
    return None if has_no_text or nothing_to_choose else simulator.instructions[task]


def _takes_state(policy: Policy, size: int) -> bool:
    if len(policy.inputs) != 1:
        return False
    ((key, shape),) = policy.inputs.items()
    columns = policy.columns.get(key)
    return (
        shape == (size,)
        if columns is None
        else max(columns) < size == (dataset_columns(policy, key) or size)
    )


def _numbers(names: Sequence[str]) -> str:
    return f"{len(names)} numbers ({', '.join(names)})"
