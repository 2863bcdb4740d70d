"""Runs tests/tools/dump_demos.c, found on PATH, and returns what the data layer read."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from safetensors import safe_open

FAILURE_BASE = 10
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 123456\n"


class Status(IntEnum):
    ARGUMENT = 1
    IO = 2
    DATA = 3
    MEMORY = 4
    UNSUPPORTED = 5


@dataclass
class Signal:
    spec: str
    parts: dict[str, list[int]]
    names: list[str]
    values: np.ndarray


@dataclass
class Demos:
    state: Signal
    action: Signal
    starts: list[int]
    lengths: list[int]
    task_numbers: list[int]
    datasets: list[int]
    tasks: list[str]
    warnings: list[str]
    fps: float
    fingerprint: str


def run_tool(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = ["dump_demos", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)


def load(*arguments: object) -> Demos:
    with tempfile.TemporaryDirectory() as folder:
        result = run_tool(f"{folder}/out", *arguments)
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
        with safe_open(f"{folder}/out", "np") as file:
            config = json.loads(file.metadata()["config"])
            signals = [
                Signal(**config.pop(name), values=file.get_tensor(name))
                for name in ("state", "action")
            ]
            return Demos(*signals, *file.get_tensor("demos").T.tolist(), **config)


def assert_refused(arguments: list[object], *phrases: str, status: Status = Status.DATA) -> None:
    """The load fails with that status and a message of one line that holds every phrase."""
    with tempfile.TemporaryDirectory() as folder:
        result = run_tool(f"{folder}/out", *arguments)
    assert result.returncode == FAILURE_BASE + status, result.stderr
    assert result.stderr.count("\n") == 1, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def describe(path: Path) -> dict[str, Any]:
    result = run_tool("--describe", path)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def assert_same(signal: Signal, *stored: np.ndarray) -> None:
    """The signal is these arrays side by side, each flattened and rounded to float32."""
    expected = np.hstack([array.reshape(len(array), -1).astype(np.float32) for array in stored])
    np.testing.assert_array_equal(signal.values, expected, strict=True)


def real_data(name: str) -> Path:
    path = Path(__file__).parents[2].parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real dataset {name} is absent")
    return path
