"""`--init`, and the forms in which actions are learned."""

import numpy as np
import pytest
from command import FAST, TASKS, fails, final_miss, reaching, train, write_tasks
from safetensors.numpy import load_file
from scipy.spatial.transform import Rotation
from writers import write_hdf5

from tops import Policy

TO, AWAY = TASKS


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    old, new = write_tasks(folder, 60)
    (folder / "more.csv").write_text(f"{TO},approach it\n")
    options = ["--wordings", folder / "more.csv", "--state", "target,hand"]
    return train(old, *options, out=folder / "run", steps=1200, batch=64, program=FAST), old, new


def test_a_new_task_is_learned_and_the_old_one_kept(earlier, tmp_path):
    path, old, new = earlier
    later = train(
        new, old, "--init", path.parent, out=tmp_path / "run", steps=1200, batch=64, program=FAST
    )
    policy = Policy(later)
    assert (policy.tasks, list(policy.inputs)) == ([AWAY, TO], ["target", "hand"])
    assert final_miss(policy, "approach it", 1) < 15
    assert final_miss(policy, AWAY, -1) < 15


def test_the_weights_and_their_scaling_are_kept_while_the_range_grows(earlier, tmp_path):
    path, old, _ = earlier
    wider = [{key: 1.5 * values for key, values in episode.items()} for episode in reaching(9, -1)]
    new = write_hdf5(tmp_path / "new.hdf5", wider, task=AWAY)
    options = ["--init", path, "--rate", 1e-9, "--rename", f"{TO}=arrive"]
    later = train(new, old, *options, out=tmp_path / "run")
    before, after = load_file(path), load_file(later)
    for name in ["state.centre", "state.scale", "coding.centre", "coding.scale", "coding.base"]:
        np.testing.assert_array_equal(after[name], before[name])
    assert (after["state.high"] > before["state.high"]).all()
    after["network.tasks"] = after["network.tasks"][1:]
    for name in (name for name in before if name.startswith("network.")):
        np.testing.assert_allclose(after[name], before[name], atol=1e-6)
    assert Policy(later).select("approach it")[0] == "arrive"


def test_what_the_weights_cannot_do_is_refused(earlier, tmp_path):
    path, old, new = earlier
    start = ["--init", path, "--steps", 4, "--out", tmp_path / "run"]
    assert "would forget it" in fails("train", new, *start)
    for option, value in [
        ("--preset", "paper"),
        ("--horizon", 8),
        ("--state", "hand,target"),
        ("--targets", "absolute"),
        ("--text-model", "none"),
    ]:
        assert f"keeps the policy's {option}" in fails("train", old, option, value, *start)
    assert "10 Hz" in fails("train", old, "--fps", 30, *start)
    ticks = [{key: 20 * values for key, values in episode.items()} for episode in reaching(3)]
    assert "units differ" in fails("train", write_hdf5(tmp_path / "a.hdf5", ticks, task=TO), *start)
    assert "different run" in fails("train", old, "--init", path, "--out", path.parent)
    assert Policy(train(new, "--init", path, "--forget", out=tmp_path / "run")).tasks == [AWAY]


def test_a_task_without_text_can_be_named_and_given_company(earlier, tmp_path):
    unnamed = write_hdf5(tmp_path / "a.hdf5", reaching(4))
    path = train(unnamed, out=tmp_path / "first")
    assert "would forget it" in fails("train", earlier[2], "--init", path, "--out", tmp_path / "no")
    later = train(
        unnamed, earlier[2], "--task", TO, "--task", AWAY, "--init", path, out=tmp_path / "second"
    )
    assert Policy(later).select("please go to the target")[0] == TO


def test_merged_tasks_stay_merged_and_a_corrected_rate_excuses_no_other(earlier, tmp_path):
    data = earlier[1:]
    options = [
        "--rename",
        f"{TO}=go",
        "--rename",
        f"{AWAY}=go",
        "--fps",
        20,
        "--text-model",
        "none",
    ]
    path = train(*data, *options, out=tmp_path / "first")
    later = Policy(train(*data, "--init", path, out=tmp_path / "second"))
    assert (later.tasks, later.fps) == (["go"], 20)
    faster = write_hdf5(tmp_path / "a.hdf5", reaching(3), task=TO, fps=50)
    assert "the data at 50" in fails("train", faster, "--init", path, "--out", tmp_path / "no")


FORMS = {
    "axis-angle": (Rotation.as_rotvec, Rotation.from_rotvec),
    "euler": (lambda r: r.as_euler("xyz"), lambda v: Rotation.from_euler("xyz", v)),
    "xyzw": (lambda r: r.as_quat(canonical=True), Rotation.from_quat),
    "wxyz": (
        lambda r: r.as_quat(scalar_first=True),
        lambda v: Rotation.from_quat(v, scalar_first=True),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_rotations_are_learned_in_six_numbers_and_given_back_in_their_own(tmp_path, form):
    """The turn passes through half a circle, where most of the forms jump."""
    write, read = FORMS[form]
    phases = np.linspace(-1, 1, 60)[:, None]
    turn = Rotation.from_euler("xyz", [np.pi, 0.2, 0.4] + phases * [0.8, 0.3, -0.5])
    episode = {"phase": phases, "action": np.hstack([phases**2, write(turn), -phases])}
    data = write_hdf5(tmp_path / "a.hdf5", [episode])
    options = ["--rotation", f"{form}:1", "--horizon", 4]
    path = train(data, *options, out=tmp_path / "run", steps=1200, batch=32, program=FAST)

    stored, six = load_file(path), turn.as_matrix()[:, :2].reshape(-1, 6)
    np.testing.assert_allclose(
        stored["coding.centre"][1:7], (six.min(0) + six.max(0)) / 2, atol=1e-5
    )
    for frame in range(3, 55, 3):
        chunk = Policy(path).predict({"phase": phases[frame - 1 : frame + 1]})
        assert (read(chunk[:, 1:-1]) * turn[frame : frame + 4].inv()).magnitude().max() < 0.1
        np.testing.assert_allclose(chunk[:, -1], -phases[frame : frame + 4, 0], atol=0.15)


def test_a_quaternion_keeps_its_sign_from_chunk_to_chunk(tmp_path):
    phases = np.linspace(-1, 1, 80)[:, None]
    turn = Rotation.from_rotvec((np.pi + 2 * phases) * [0.6, 0, 0.8])
    episodes = [{"phase": phases, "action": sign * turn.as_quat()} for sign in (1, -1)]
    episodes.append({"phase": phases[:2], "action": np.array([[0, 0, 0, 1.0]] * 2)})
    options = ["--rotation", "xyzw:0", "--horizon", 4]
    data = write_hdf5(tmp_path / "a.hdf5", episodes)
    policy = Policy(train(data, *options, out=tmp_path / "run", steps=1200, batch=32, program=FAST))
    actions = np.array([policy.step({"phase": phase}) for phase in phases[8:]])
    assert (Rotation.from_quat(actions) * turn[8:].inv()).magnitude().max() < 0.4
    assert np.linalg.norm(actions, axis=1).min() > 0.97


def test_columns_that_are_no_rotation_are_refused(tmp_path):
    episode = {"state": np.zeros((9, 1)), "action": np.linspace(0, 90, 45).reshape(9, 5)}
    start = ["train", write_hdf5(tmp_path / "a.hdf5", [episode]), "--out", tmp_path / "run"]
    assert "radians" in fails(*start, "--rotation", "euler:0")
    assert "length 1" in fails(*start, "--rotation", "xyzw:1")
    assert "do not fit" in fails(*start, "--rotation", "euler:3")
    assert "overlap" in fails(*start, "--rotation", "euler:0", "--rotation", "euler:2")
    assert "axis-angle:3" in fails(*start, "--rotation", "3:6", status=2)
    assert "none can be relative" in fails(*start, "--targets", "relative")
