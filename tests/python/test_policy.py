"""A trained policy, through the Python layer."""

import copy
import json
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from command import FAST, TASKS, final_miss, reaching, train, write_tasks
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from writers import joined, write_hdf5

import tops
import twin

TO, AWAY = TASKS
OBS = {"hand": np.array([10.0, -20.0]), "target": np.array([60.0, 30.0])}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    data = write_tasks(folder, 60)
    return train(
        *data, "--text-model", "none", out=folder / "run", steps=2400, batch=64, program=FAST
    )


@pytest.fixture
def policy(path):
    return tops.Policy(path, threads=1)


def test_it_describes_itself(policy):
    assert policy.inputs == {"hand": (2,), "target": (2,)}
    assert (policy.tasks, policy.fps, policy.evaluations) == (list(TASKS), 10, 2)
    assert policy.action_names == ["actions[0]", "actions[1]"]
    assert policy.predict(OBS, TO).shape == (16, 2)


def test_it_does_each_task_that_it_is_told(policy):
    assert final_miss(policy, TO, 1) < 8
    assert final_miss(policy, AWAY, -1) < 8
    assert final_miss(policy, AWAY, 1) > 60


def test_a_whole_call_agrees_with_pytorch_and_the_reference(path, policy):
    call, plain = twin.Call(path), tops.Policy(path, device="reference")
    assert len(call.directions) > 0  # so that the schedule takes part
    rng = np.random.default_rng(0)
    for _ in range(5):
        frames = (rng.uniform(-90, 90, 4) + rng.normal(0, 3, (2, 4))).astype(np.float32)
        obs, source = {"hand": frames[:, :2], "target": frames[:, 2:]}, rng.normal(0, 0.3, (16, 2))
        ours = policy.predict(obs, TO, source)
        theirs = call(torch.tensor(source).float(), torch.tensor(frames)).detach()
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
        np.testing.assert_allclose(ours, plain.predict(obs, TO, source), atol=2e-3)


def test_predict_depends_only_on_its_arguments_and_the_seed(path, policy):
    first = policy.predict(OBS, TO)
    policy.step({key: value + 5 for key, value in OBS.items()}, AWAY)
    np.testing.assert_array_equal(policy.predict(OBS, TO), first)
    np.testing.assert_array_equal(tops.Policy(path, threads=2).predict(OBS, TO), first)
    assert not np.array_equal(tops.Policy(path, seed=1).predict(OBS, TO), first)


@pytest.mark.parametrize(
    "form",
    [
        lambda v: v.tolist(),
        lambda v: v.astype(np.float32),
        lambda v: v.astype(">f8"),
        lambda v: v.astype(np.int16),
        lambda v: np.repeat(v, 2)[::2],
        lambda v: v[None],
        lambda v: np.stack([v, v]),
        lambda v: np.asfortranarray([v * 0, v, v]),
        torch.tensor,
    ],
)
def test_every_form_of_the_same_numbers_gives_the_same_chunk(policy, form):
    obs = {key: form(value) for key, value in OBS.items()} | {"unused": "anything"}
    np.testing.assert_array_equal(policy.predict(obs, TO), policy.predict(OBS, TO))


def test_step_plays_half_a_chunk_and_then_plans_from_the_last_two_frames(path, policy):
    chunk, frames = policy.predict(OBS, TO), [OBS["hand"]]
    for row in range(8):
        frames.append(policy.step(OBS | {"hand": frames[-1]}, TO))
        np.testing.assert_allclose(frames[-1], chunk[row], atol=3)  # as far as the limits allow

    def ninth(hand):
        other = tops.Policy(path, threads=1)
        for frame in frames[:8]:
            other.step(OBS | {"hand": frame}, TO)
        return other.step(OBS | {"hand": hand}, TO)

    np.testing.assert_array_equal(ninth(frames[8]), ninth(frames[7:]))
    assert not np.array_equal(ninth(frames[8]), ninth([frames[8]] * 2))


def test_a_new_instruction_takes_effect_at_once(policy):
    obs = {"hand": np.zeros(2), "target": np.array([80.0, 80.0])}
    assert (policy.step(obs, TO) > 5).all()
    policy.step(obs, AWAY)
    assert (policy.step(obs, AWAY) < -5).all()


@pytest.mark.parametrize(
    ("hand", "phrase"),
    [
        (None, "no 'hand'"),
        (np.zeros(3), r"'hand' has the shape \(3\)"),
        (np.zeros((2, 1)), r"'hand' has the shape \(2, 1\)"),
        (np.zeros((0, 2)), r"'hand' has the shape \(0, 2\)"),
        (np.zeros((1,) * 7), "'hand' has the shape"),
        ([0, np.nan], "number 1 of 'hand' is nan"),
        ([[np.inf, 0], [0, 0], [0, 0]], "number 0 of 'hand' is inf"),
        ([2048, 0], "number 0 of 'hand' is 2048, far outside"),
        ([0, 1e300], "number 1 of 'hand'"),
        (["a", "b"], "'hand' is not an array of real numbers"),
        ([1j, 0], "'hand' is not an array of real numbers"),
    ],
)
def test_a_bad_observation_gives_no_action_and_leaves_the_episode_alone(path, policy, hand, phrase):
    undisturbed = tops.Policy(path, threads=1)
    bad = {"target": OBS["target"]} | ({} if hand is None else {"hand": hand})
    for _ in range(10):
        with pytest.raises(tops.ObservationError, match=phrase):
            policy.step(bad, TO)
        np.testing.assert_array_equal(policy.step(OBS, TO), undisturbed.step(OBS, TO))


def test_instructions(policy):
    np.testing.assert_array_equal(
        policy.predict(OBS, " Go to  the TARGET!"), policy.predict(OBS, TO)
    )
    assert policy.select(AWAY.upper()) == (AWAY, 1)
    for text in ["go to the fridge", None, "", "\udcff", "x" * 9000, "go\0", 3]:
        with pytest.raises(tops.InstructionError):
            policy.predict(OBS, text)
    with pytest.raises(tops.InstructionError, match=TO):
        policy.predict(OBS, "go to the fridge")


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """It has every reason to jump: absolute targets, and no skill."""
    folder, episodes = tmp_path_factory.mktemp("untrained"), reaching(20)
    for episode in episodes:  # a third joint, parked
        episode["hand"] = np.pad(episode["hand"], [(0, 0), (0, 1)], constant_values=40)
        episode["action"] = np.pad(episode["action"], [(0, 0), (0, 1)], constant_values=40)
    path = train(
        write_hdf5(folder / "a.hdf5", episodes), "--targets", "absolute", out=folder / "run"
    )
    return tops.Policy(path, threads=1), episodes


def points(reach):
    return st.tuples(*[st.floats(-reach, reach)] * 2).map(np.array)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(points(80), st.lists(st.tuples(points(20), points(80)), min_size=1, max_size=20))
def test_actions_stay_in_range_and_never_jump_further_than_the_demonstrations(
    untrained, start, ticks
):
    policy, episodes = untrained
    shown = joined(episodes, "action")
    policy.reset()
    hand = last = start
    for push, target in ticks:
        action = policy.step({"hand": [*hand, 41], "target": target})
        assert (shown.min(0) - 1e-4 <= action).all()
        assert (action <= shown.max(0) + 1e-4).all()
        assert np.abs(action[:2] - last).max() <= 12.001
        last, hand = action[:2], action[:2] + push


def test_a_target_does_not_run_away_from_an_arm_that_is_held(policy):
    for _ in range(24):
        assert np.abs(policy.step(OBS, TO) - OBS["hand"]).max() <= 12.001


def test_an_arm_put_back_without_a_reset_is_refused(policy):
    hand = OBS["hand"] - 50
    for _ in range(20):
        hand = policy.step(OBS | {"hand": hand}, TO)
    home = OBS | {"hand": OBS["hand"] - 50}
    with pytest.raises(tops.ObservationError, match="call reset"):
        policy.step(home, TO)
    policy.reset()
    assert np.abs(policy.step(home, TO) - home["hand"]).max() <= 12.001


@pytest.mark.parametrize("hand", [[150, 0, 40], [0, 0, 70]])
def test_an_arm_that_cannot_reach_the_range_without_a_jump_is_refused(untrained, hand):
    policy, _ = untrained
    policy.reset()
    with pytest.raises(tops.ObservationError, match="move the arm nearer"):
        policy.step({"hand": hand, "target": [0, 0]})


def test_the_safetensors_package_reads_and_rewrites_it(path, policy, tmp_path):
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    assert (metadata["format"], metadata["version"]) == ("tops-policy", "1")
    assert json.loads(metadata["config"])["tasks"] == list(TASKS)
    save_file(load_file(path), tmp_path / "copy", metadata)
    copy = tops.Policy(tmp_path / "copy")
    np.testing.assert_array_equal(copy.predict(OBS, TO), policy.predict(OBS, TO))

    save_file(load_file(path), tmp_path / "later", metadata | {"version": "2"})
    with pytest.raises(tops.Error, match="upgrade tops"):
        tops.Policy(tmp_path / "later")
    save_file(load_file(path), tmp_path / "foreign")
    with pytest.raises(tops.Error, match="not a tops-policy file"):
        tops.Policy(tmp_path / "foreign")


def test_any_damage_to_the_file_is_noticed(path, tmp_path):
    whole, damaged, rng = path.read_bytes(), tmp_path / "damaged", np.random.default_rng(0)
    header = len(whole[: 8 + int.from_bytes(whole[:8], "little")].rstrip())
    for place in [
        *range(8),
        *rng.integers(8, header, 60),
        *rng.integers(header + 64, len(whole), 10),
    ]:
        for contents in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :],
        ):
            damaged.write_bytes(contents)
            with pytest.raises(tops.Error, match="damaged"):
                tops.Policy(damaged)


def test_wrong_arguments(path, tmp_path):
    for arguments, phrase in [
        ({"path": tmp_path / "absent"}, "No such file"),
        ({"path": tmp_path}, "policy.safetensors: No such file"),
        ({"path": path, "device": "tpu"}, "unknown device"),
        ({"path": path, "threads": -1}, "threads"),
        ({"path": path, "solver": "rk4"}, "unknown solver"),
        ({"path": path, "steps": 0}, "steps"),
    ]:
        with pytest.raises(tops.Error, match=phrase):
            tops.Policy(**arguments)
    assert tops.Policy(path, solver="euler", steps=3).evaluations == 3


@pytest.mark.parametrize("number", [{"steps": 2**32 + 1}, {"threads": 2**32 + 1}, {"seed": -1}])
def test_a_number_out_of_range_does_not_wrap_round(path, number):
    with pytest.raises(tops.Error, match="must be a whole number"):
        tops.Policy(path, **number)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_it_is_not_copied(policy, duplicate):
    with pytest.raises(tops.Error, match="open its file again"):
        duplicate(policy)


def test_it_needs_its_file_only_to_open(path, policy, tmp_path):
    copy = tops.Policy(shutil.copy(path, tmp_path / "copy"))
    (tmp_path / "copy").write_bytes(b"")
    np.testing.assert_array_equal(copy.predict(OBS, TO), policy.predict(OBS, TO))


def test_threads_may_share_one(policy):
    observations = [OBS | {"hand": np.array([i, -i])} for i in range(80)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda obs: policy.predict(obs, TO), observations))
    np.testing.assert_array_equal(together, [policy.predict(obs, TO) for obs in observations])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_works_in_a_forked_child(path):
    policy, context = tops.Policy(path, threads=2), multiprocessing.get_context("fork")
    expected, results = policy.predict(OBS, TO), context.Queue()
    child = context.Process(target=lambda: results.put(policy.predict(OBS, TO)), daemon=True)
    child.start()
    np.testing.assert_array_equal(results.get(timeout=30), expected)
