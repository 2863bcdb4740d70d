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
    INTERRUPTED = 9


@dataclass
class Signal:
    spec: str
    parts: dict[str, list[int]]
    columns: dict[str, list[int]]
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
    wording_numbers: list[int]
    episodes: list[int]
    skipped: list[int]
    tasks: list[str]
    warnings: list[str]
    fps: float
    fingerprint: str
    camera_spec: str
    cameras: dict[str, list[int]]
    wordings: list[list[Any]]
    caches: list[str]


def run_tool(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = ["dump_demos", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)


def read_demos(path: Path) -> Demos:
    with safe_open(path, "np") as file:
        config = json.loads(file.metadata()["config"])
        signals = [
            Signal(**config.pop(name), values=file.get_tensor(name)) for name in ("state", "action")
        ]
        return Demos(*signals, *file.get_tensor("demos").T.tolist(), **config)


def load_with_output(*arguments: object) -> tuple[Demos, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["dump_demos", f"{folder}/out", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, timeout=60)
        assert (result.returncode, result.stderr.decode(errors="replace")) == (0, "")
        return read_demos(Path(folder, "out")), result.stdout


def load(*arguments: object) -> Demos:
    demos, output = load_with_output(*arguments)
    assert not output
    return demos


def load_pixels(side: int, *arguments: object) -> tuple[Demos, dict[str, np.ndarray]]:
    """Also gives each camera's frames, as (frames, side, side, 3). It makes a cache."""
    demos, output = load_with_output("--side", side, "--pixels", *arguments)
    pixels = np.frombuffer(output, np.uint8).reshape(len(demos.cameras), -1, side, side, 3)
    return demos, dict(zip(demos.cameras, pixels, strict=True))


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
