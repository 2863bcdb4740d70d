"""Trimming a motionless start."""

import numpy as np
import pytest
from data_tool import assert_same, load, real_data
from writers import write_hdf5


def reach(pause, frames=60, seed=0, noise=0.0):
    """Four joints wait and then move smoothly, and a fifth is parked. The action is a target."""
    rng = np.random.default_rng(seed)
    time = np.clip((np.arange(pause + frames) - pause) / frames, 0, 1)[:, None]
    ease = 10 * time**3 - 15 * time**4 + 6 * time**5
    pose = rng.normal(size=5) + ease * rng.uniform(0.5, 1, 5) * [1, -1, 1, -1, 0]
    return {key: pose + noise * rng.normal(size=pose.shape) for key in ("state", "action")}


@pytest.fixture
def trimmed(tmp_path):
    return lambda episodes, *options: load(write_hdf5(tmp_path / "a.h5", episodes), *options)


@pytest.mark.parametrize("noise", [0, 1e-4, 2e-3])
@pytest.mark.parametrize("seed", range(3))
def test_long_starts_are_trimmed_in_any_units(trimmed, noise, seed):
    pauses = [137, 0, 8, 30]
    episodes = [reach(pause, seed=10 * seed + i, noise=noise) for i, pause in enumerate(pauses)]
    demos = trimmed(episodes)
    assert demos.skipped[1:3] == [0, 0]
    for index in (0, 3):
        assert -12 <= demos.skipped[index] - pauses[index] <= (-1 if noise < 1e-3 else 1)
    rest = [episode["state"][n:] for episode, n in zip(episodes, demos.skipped, strict=True)]
    assert_same(demos.state, np.vstack(rest))
    (warning,) = demos.warnings
    assert f"2 episodes is trimmed: {sum(demos.skipped)} frames" in warning
    units = 2.0 ** np.array([11, -10, 0, 6, 20])
    assert (
        trimmed([{k: v * units for k, v in e.items()} for e in episodes]).skipped == demos.skipped
    )


def test_ticks_that_flicker_and_a_wrong_first_reading(trimmed):
    episode = {k: np.round(v * 500) for k, v in reach(80, noise=1e-3).items()}
    episode["state"][0] = 0
    assert 68 <= trimmed([episode]).skipped[0] <= 80


def test_a_parked_joint_that_drifts(trimmed):
    episode = reach(80)
    episode["state"][:, 4] = 1.57 + np.linspace(0, 5e-5, 140)
    assert 68 <= trimmed([episode]).skipped[0] <= 80


def test_what_is_left_alone(trimmed):
    still = {key: values[:100] for key, values in reach(100, noise=1e-3).items()}
    paused_later = {key: values[::-1] for key, values in reach(100).items()}
    demos = trimmed([still, paused_later, reach(0, frames=300)])
    assert (demos.skipped, demos.warnings) == ([0, 0, 0], [])


def test_a_gripper_that_closes_is_motion(trimmed):
    episode = reach(80)
    episode["action"][:, 4] = np.arange(140) >= 40
    assert trimmed([episode]).skipped == [35]


def test_a_steady_speed_is_motion_even_without_state(trimmed):
    speed = np.repeat([[1.0], [-1.0]], 50, axis=0)
    frames = np.zeros((100, 8, 8, 3), np.uint8)
    episodes = [{"action": v, "state": np.cumsum(v, 0), "cam": frames} for v in (speed, speed - 1)]
    assert trimmed(episodes).skipped == trimmed(episodes, "--state", "none").skipped == [0, 45]


def test_rough_motion_is_not_taken_for_noise(trimmed):
    episode = reach(0, noise=1)
    episode["action"][:, 4] = np.arange(60) >= 40
    assert trimmed([episode]).skipped == [0]


def test_a_holdout_does_not_change_the_trimming(trimmed):
    episodes = [reach(40, seed=i, noise=1e-3 * i) for i in range(8)]
    whole = trimmed(episodes).skipped
    demos = trimmed(episodes, "--holdout", 0.25)
    assert demos.skipped == [whole[index] for index in demos.episodes]


def test_real_recordings():
    assert [n > 0 for n in load(real_data("cr5_v21")).skipped] == [True] * 4 + [False]
    for name in ("pusht.zarr", "gr1_v20", "fractal_v30"):
        assert not any(load(real_data(name)).skipped)
