import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from tops.eval.metaworld import MetaWorld
from tops.eval.simulator import Episode, Purpose

RECORDER = Path(__file__).parents[2] / "examples/record_metaworld.py"
TASK = "door-open-v3"  # its expert writes to the state, and asks for actions beyond [-1, 1]


def record(folder, *options):
    command = [sys.executable, RECORDER, folder, "--tasks", TASK, "--episodes", "2", *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording") / "new"
    assert "2 demonstrations, 0 discarded" in record(folder).stdout
    (path,) = folder.iterdir()
    return path


def test_the_file_describes_itself(recording):
    with h5py.File(recording) as file:
        data = file["data"]
        assert json.loads(data.attrs["problem_info"])["language_instruction"] == "open the door"
        rate = json.loads(data.attrs["env_args"])["env_kwargs"]["control_freq"]
        assert rate == pytest.approx(1 / MetaWorld(TASK).environment.dt)
        lengths = [len(demo["actions"]) for demo in data.values()]
        assert [demo.attrs["num_samples"] for demo in data.values()] == lengths
        assert data.attrs["total"] == sum(lengths)


def test_the_recording_replays(recording):
    with h5py.File(recording) as file:
        states, actions = file["data/demo_1/obs/state"][:], file["data/demo_1/actions"][:]
    simulator = MetaWorld(TASK)
    first = simulator.reset(Episode(Purpose.RECORDING, 0, TASK, 1).random())
    steps = [simulator.step(action) for action in actions]
    np.testing.assert_allclose([first] + [step.state for step in steps[:-1]], states, atol=1e-6)
    assert np.abs(actions).max() == 1
    assert [step.success for step in steps].index(True) == len(steps) - 11


def test_a_file_is_never_replaced_by_something_else(recording):
    before = recording.read_bytes()
    assert record(recording.parent).returncode == 0
    refused = record(recording.parent, "--seed", "1")
    assert refused.returncode == 1
    assert "holds something else" in refused.stderr
    assert recording.read_bytes() == before
