"""The simulation, against the recordings and against LIBERO run in its usual way."""

import atexit
import sys

import numpy as np
import pytest
from libero_helpers import (
    CAMERA_KEYS,
    STOVE,
    STOVE_EPISODE,
    difference,
    footage,
    needs_data,
    recording,
)

from tops.eval.libero import cameras, package
from tops.eval.libero.cameras import FRONT, WRIST
from tops.eval.libero.world import FINGERS, JOINTS, ORIENTATION, POSITION, World, state_from

REACH = np.array([0.3, 0.4, -0.4, 0.1, 0, 0.2, 1])


def reset(world, start=0, seed=0):
    return world.reset(np.random.default_rng(seed), start)


def place_arm(world, recorded):
    """The recordings hold the arm's state, but not where the objects were."""
    reset(world)
    simulation = world.environment.sim
    simulation.data.qpos[:7], simulation.data.qpos[7:9] = recorded[14:], recorded[12:14]
    simulation.forward()
    world.environment.robots[0].controller.update(force=True)
    world.environment.robots[0].controller.reset_goal()
    return state_from(world.environment._get_observations(force_update=True))


@needs_data
@pytest.mark.parametrize("frame", [0, 40])
def test_the_state_and_pictures_at_a_recorded_pose_are_the_recorded_ones(world, frame):
    states, _ = recording(STOVE_EPISODE)
    state = place_arm(world, states[frame])
    np.testing.assert_allclose(state[POSITION + ORIENTATION], states[frame, :6], atol=0.003)
    np.testing.assert_allclose(state[FINGERS + JOINTS], states[frame, 12:], atol=1e-6)
    for camera, key in zip((FRONT, WRIST), CAMERA_KEYS, strict=True):
        recorded, ours = footage(STOVE_EPISODE, key)[frame], world.cameras.picture(camera, 128)
        turned = [ours[::-1], ours[:, ::-1], ours[::-1, ::-1]]
        assert difference(ours, recorded) < 4  # of 255, and the video is compressed
        assert all(difference(other, recorded) > 4 for other in turned)


@needs_data
@pytest.mark.parametrize("episode", [0, 60, 200])  # which start at rest: no speed is recorded
def test_the_action_in_the_next_row_moves_the_arm_as_recorded(world, episode):
    states, actions = recording(episode)
    ticks = 25  # before the hand touches anything

    def miss(shift):
        place_arm(world, states[0])
        replayed = np.array([world.step(actions[t + shift]).state for t in range(ticks)])
        error = np.abs(replayed[:, :6] - states[1 : ticks + 1, :6])
        return error[:, POSITION].max(), error[:, ORIENTATION].max()

    metres, radians = miss(shift=1)
    assert metres < 0.003
    assert radians < 0.01
    assert miss(shift=0)[0] > 0.01


def test_a_positive_grip_closes_the_fingers(world):
    assert reset(world)[FINGERS] == pytest.approx([0.04, -0.04], abs=0.002)
    states = [world.step(np.eye(7)[6]).state for _ in range(20)]
    assert states[-1][FINGERS] == pytest.approx([0, 0], abs=0.002)


def test_an_episode_owes_nothing_to_the_one_before(world):
    def play(start, seed):
        reset(world, start, seed)
        states = [world.step(REACH).state for _ in range(3)]
        return np.append(states, world.cameras.picture(FRONT, 64))

    fixed, random = play(3, 0), play(None, 0)
    world.environment.sim.data.set_joint_qpos("flat_stove_1_button", 1.0)
    assert world.step(REACH).success  # which also lights the burner
    np.testing.assert_array_equal(play(3, 0), fixed)
    np.testing.assert_array_equal(play(None, 0), random)
    assert (play(4, 0) != fixed).any()
    assert (play(None, 1) != random).any()


@pytest.mark.parametrize(
    ("suite", "number"), [("goal", 0), ("object", 0), ("spatial", 0), ("10", 0), ("90", 80)]
)
def test_it_moves_and_draws_as_libero_does_with_nothing_left_out(suite, number):
    task = list(package.instructions(suite))[number]
    ours = World(suite, task)
    reset(ours, start=1)
    seen = []
    for _ in range(3):
        state = [ours.step(REACH).state for _ in range(6)][-1]
        seen.append((state, [ours.cameras.picture(camera, 128) for camera in (FRONT, WRIST)]))
    ours.close()

    theirs = package.environment_class()(str(package.definition(suite, task)), use_camera_obs=False)
    try:
        theirs.env.hard_reset = False  # a hard one draws other random numbers for the furniture
        theirs.seed(int(np.random.default_rng(0).integers(2**32)))
        theirs.reset()
        theirs.set_init_state(package.fixed_starts(suite, task)[1])
        for _ in range(10):
            theirs.step([0] * 6 + [-1])
        for state, pictures in seen:
            sensed = [theirs.step(REACH)[0] for _ in range(6)][-1]
            np.testing.assert_array_equal(state, state_from(sensed))
            for camera, picture in zip((FRONT, WRIST), pictures, strict=True):
                expected = theirs.sim.render(128, 128, camera_name=camera)
                np.testing.assert_array_equal(picture, expected)
    finally:
        theirs.close()
        cameras._open_gl().make_current()
        # robosuite would shut EGL down before our context is freed.
        atexit.unregister(sys.modules["OpenGL.EGL"].eglTerminate)


@pytest.mark.parametrize("suite", package.MAX_STEPS)
def test_every_task_has_a_definition_a_sentence_and_fifty_starts(suite):
    instructions = package.instructions(suite)
    assert len(instructions) == (90 if suite == "90" else 10)
    for task, sentence in instructions.items():
        assert package.definition(suite, task).is_file()
        assert len(package.fixed_starts(suite, task)) == package.FIXED_STARTS
        assert sentence.islower()
    assert (STOVE in instructions) == (suite == "goal")
