"""The control loops in examples/, run as the docs run them."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import FAST, run, train
from lerobot_files import CAMERA, STATE, TASKS, Draft

import tops

ROOT = Path(__file__).parents[2]
LEROBOT_LOOP = ROOT / "examples/lerobot_loop.py"
MOTORS, START, TICKS = ["shoulder.pos", "elbow.pos", "gripper.pos"], [0.5, -0.25, 0.0], 15


def train_arm(folder, *options):
    draft = Draft(folder / "data", camera=True)
    draft.add("action", np.roll(draft.columns[STATE], -1, axis=0))
    for key in (STATE, "action"):
        draft.features[key]["names"] = MOTORS
    return train(draft.write(), "--text-model", "none", *options, out=folder / "run", program=FAST)


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    return train_arm(tmp_path_factory.mktemp("blind"), "--cameras", "none")


@pytest.fixture(scope="module")
def sighted(tmp_path_factory):
    return train_arm(tmp_path_factory.mktemp("sighted"))


def targets(path, pictures):
    """Of an arm that goes wherever it is sent, with the examples' delay."""
    policy, joints = tops.Policy(path), [START]
    policy.set_execution(delay=2)
    for _ in range(TICKS):
        joints.append(policy.step({STATE: joints[-1]} | pictures, TASKS[1]))
    return np.array(joints[1:])


def test_the_c_loop(blind, sighted, tmp_path):
    loop, folder = tmp_path / "loop", FAST.parent
    checks = ["-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    linking = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-ltops", "-o", loop]
    compiler = [os.environ["CC"], "examples/control_loop.c", "-Iinclude"]
    subprocess.run([*compiler, *checks, *linking], cwd=ROOT, check=True)

    result = run(blind, TASKS[1], TICKS, *START, program=loop)
    assert result.returncode == 0, result.stderr
    printed = np.loadtxt(result.stdout.splitlines(), np.float32)
    np.testing.assert_array_equal(printed, targets(blind, {}))

    for arguments, status, phrase in [
        ((blind, "juggle", TICKS, *START), 1, "the instruction 'juggle'"),
        ((blind, TASKS[1], TICKS, 2048, 0, 0), 1, "far outside"),
        ((sighted, TASKS[1], TICKS, *START), 1, "the joints alone"),
        ((tmp_path / "absent", TASKS[1], TICKS, *START), 1, "No such file"),
        ((blind, TASKS[1], TICKS, "up", 0, 0), 2, "usage"),
    ]:
        result = run(*arguments, program=loop)
        assert (result.returncode, result.stdout) == (status, "")
        assert phrase in result.stderr.splitlines()[-1]


def test_the_lerobot_loop(sighted):
    options = ["--joints", *START, "--seconds", 0.5]
    result = run(LEROBOT_LOOP, sighted, TASKS[1], *options, program=sys.executable)
    assert result.returncode == 0, result.stderr
    sent = [json.loads(line) for line in result.stdout.splitlines()]
    wanted = targets(sighted, {CAMERA: np.zeros((64, 80, 3), np.uint8)})
    np.testing.assert_array_equal([[action[name] for name in MOTORS] for action in sent], wanted)


def test_a_reading_gets_the_keys_that_lerobot_records_it_under(sighted):
    from lerobot.utils.feature_utils import build_dataset_frame, hw_to_dataset_features

    as_recorded, policy = runpy.run_path(LEROBOT_LOOP)["as_recorded"], tops.Policy(sighted)
    motors = dict(zip(MOTORS, START, strict=True))
    reading = {"top": np.ones((64, 80, 3), np.uint8)} | dict(reversed(motors.items()))
    hardware = dict.fromkeys(MOTORS, float) | {"top": (64, 80, 3)}
    frame = build_dataset_frame(
        hw_to_dataset_features(hardware, "observation"), reading, "observation"
    )
    np.testing.assert_equal(as_recorded(policy, reading), frame)
    with pytest.raises(tops.ObservationError, match=r"and not \['top'\]"):
        as_recorded(policy, motors)
