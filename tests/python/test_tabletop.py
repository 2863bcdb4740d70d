"""`tops record`, `tops eval` and `tops demo`. h5py, PyAV and SciPy read what they write."""

import json
import shutil

import av
import h5py
import numpy as np
import pytest
from command import FAST, fails, run, tops, train, write_tasks
from scipy.stats import binomtest

UPPER, LOWER = "open the upper drawer", "open the lower drawer"


def record(folder, episodes, *options, program=FAST):
    tops("record", "--out", folder, "--episodes", episodes, *options, program=program)
    return folder


def read(folder, task):
    keys = ["actions", "obs/hand", "obs/objects", "obs/head_image", "obs/wrist_image"]
    episodes = []
    for path in sorted(folder.glob(f"*_task_{task}.hdf5")):
        with h5py.File(path) as file:
            episodes += [
                {key.removeprefix("obs/"): demo[key][:] for key in keys if key in demo}
                | json.loads(demo.attrs["ep_meta"])
                for demo in file["data"].values()
            ]
    return episodes


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return record(tmp_path_factory.mktemp("data"), 25)


@pytest.fixture(scope="module")
def drawers(data, tmp_path_factory):
    """A run that has learned the two drawers."""
    out = tmp_path_factory.mktemp("drawers")
    train(*sorted(data.glob("*_task_[01].hdf5")), out=out, steps=1500, batch=64, program=FAST)
    return out


def test_a_recording_is_an_ordinary_dataset(data):
    found = tops("inspect", data)
    assert (found["episodes"], len(found["tasks"]), found["fps"]) == (200, 8, 15)
    assert (found["problems"], found["cameras"], found["action_dim"]) == ([], [], 6)


def test_the_demonstrator_does_the_task_and_varies(data):
    episodes = read(data, 2)
    assert {e["task"] for e in episodes} == {"put the purple cube in its tray"}
    assert len({e["lang"] for e in episodes}) == 6
    speeds, swerves, pauses = [], [], []
    for episode in episodes:
        first, last = episode["objects"][[0, -1], :, :3]
        assert np.linalg.norm(last[0] - last[2]) < 0.05 < np.linalg.norm(first[0] - first[2])
        assert np.linalg.norm(last[1] - first[1]) < 0.02  # the black cube stays
        path, carried = episode["hand"][:, :3], episode["objects"][:, 0]
        steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
        speeds.append(steps.max())
        pauses.append(np.sum((steps < 5e-4) & (path[1:, 2] > 0.08)))
        (x, y), lifted = (first[2] - first[0])[:2], carried[carried[:, 2] > 0.08, :2]
        swerves.append(np.abs((lifted - first[0, :2]) @ [-y, x]).max() / np.hypot(x, y))
    assert max(speeds) > 1.5 * min(speeds)
    assert max(swerves) > 0.02 > 2 * min(swerves)
    assert max(pauses) >= min(pauses) + 4


def test_recording_repeats_resumes_and_loses_nothing(tmp_path):
    one = record(tmp_path / "one", 2, "--threads", 1, program="tops")
    two = record(tmp_path / "two", 2)
    (two / "part_0_task_5.hdf5").unlink()
    kept = (two / "part_0_task_0.hdf5").stat().st_mtime_ns
    record(two, 2)
    assert (two / "part_0_task_0.hdf5").stat().st_mtime_ns == kept
    other = record(tmp_path / "other", 2, "--seed", 1)
    for task in range(8):
        for a, b, c in zip(*(read(folder, task) for folder in (one, two, other)), strict=True):
            np.testing.assert_allclose(a["objects"][0], b["objects"][0], atol=1e-6)
            np.testing.assert_allclose(a["actions"], b["actions"], atol=1e-6)
            assert np.abs(a["objects"][0] - c["objects"][0]).max() > 1e-3
    assert "other options" in fails("record", "--out", two, "--episodes", 3)
    assert "not empty" in fails("record", "--out", tmp_path)


def test_cameras_show_things_where_they_are_and_a_policy_runs_on_them(tmp_path):
    data = record(tmp_path / "data", 1, "--cameras")
    misses = []
    for episode in (read(data, task)[0] for task in range(4, 8)):
        x, y, _, _ = episode["objects"][0, 4]
        red, green, blue = episode["head_image"][0].astype(int).transpose(2, 0, 1)
        box = np.argwhere((green > red + 15) & (blue > red + 15) & (green > 0.9 * blue))
        pixels_a_metre = 48 / np.tan(np.radians(21)) / 0.83  # it looks down from over (0.4, 0)
        misses.append(np.linalg.norm(box.mean(0) - (48 - pixels_a_metre * np.array([x - 0.4, y]))))
    assert np.median(misses) < 4
    carrot = read(data, 4)[0]
    held = np.argmax(carrot["objects"][:, 0, 2])
    red, _, blue = carrot["wrist_image"][held, 40:70, 44:52].mean((0, 1))
    assert red > 1.8 * blue

    policy = train(data, "--text-model", "none", out=tmp_path / "run", program=FAST)
    assert tops("inspect", data, program=FAST)["cameras"] == ["head_image", "wrist_image"]
    result = tops("eval", policy, "--episodes", 1, "--videos", 0, program=FAST)
    assert (result["episodes"], result["successes"], result["refused_instructions"]) == (8, 0, 0)


def test_only_the_instruction_tells_tasks_apart(drawers):
    right = tops("eval", drawers, "--episodes", 10, "--videos", 0, program=FAST)
    swapped = tops("eval", drawers, "--episodes", 10, "--videos", 0, "--swap", program=FAST)
    assert [task["task"] for task in right["tasks"]] == [UPPER, LOWER]
    assert right["success"] >= 0.8
    assert (swapped["successes"], swapped["control"]) == (0, True)
    assert swapped["other_tasks"] >= 16
    for figures in [right, swapped, *right["tasks"]]:
        interval = binomtest(figures["successes"], figures["episodes"]).proportion_ci(
            0.95, "wilson"
        )
        assert figures["interval"] == pytest.approx(list(interval), abs=1e-8)
    alone = tops("eval", drawers, "--episodes", 10, "--videos", 0, "--threads", 1, program=FAST)
    assert alone == right


def test_a_typed_instruction(drawers):
    def say(text, *options):
        return tops(
            "eval", drawers, "--episodes", 2, "--videos", 0, "--instruction", text, *options
        )

    assert [task["task"] for task in say("Pull the bottom drawer open, please")["tasks"]] == [LOWER]
    assert say("open the top drawer", "--task", LOWER)["successes"] == 0
    assert say("bake a cake", "--task", LOWER)["refused_instructions"] == 2
    assert say("bake a cake", "--nearest")["refused_instructions"] == 0
    assert UPPER in fails("eval", drawers, "--instruction", "bake a cake")
    assert "UTF-8" in fails("eval", drawers, "--instruction", "\udcff", "--task", LOWER, status=2)


def test_results_and_videos_are_kept(drawers, tmp_path):
    run_folder = shutil.copytree(drawers, tmp_path / "a run", ignore=lambda *_: ["evaluations"])
    options = ["--episodes", 1, "--task", UPPER]
    printed = tops("eval", run_folder / "policy.safetensors", *options, program=FAST)
    (path,) = (run_folder / "evaluations").glob("*.json")
    stored = json.loads(path.read_text())
    assert (stored["format"], stored["success"]) == ("tops-evaluation", printed["success"])
    (video,) = stored["videos"]
    with av.open(path.with_name(video["file"])) as file:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
        assert file.duration / av.time_base == pytest.approx(len(frames) / 15, abs=0.01)
    assert frames.shape[1:] == (288, 384, 3)
    assert np.abs(frames[-1].astype(int) - frames[0]).mean() > 2
    tops("eval", run_folder, *options, "--videos", 0)
    assert json.loads(path.read_text()) == stored
    for more in (["--episodes", 1], ["--episodes", 3, "--solver", "euler"]):
        tops("eval", run_folder, *more, "--videos", 0, program=FAST)
    shown = tops("report", run_folder, program=FAST)["runs"][0]["evaluations"]
    assert [e["title"].removeprefix("Tabletop: unseen layouts and wordings") for e in shown] == [
        "",
        ", euler solver, steps 1",
        f", only “{UPPER}”",
    ]

    alone = shutil.copy(run_folder / "policy.safetensors", tmp_path)
    assert tops("eval", alone, *options)["episodes"] == 1
    assert not (tmp_path / "evaluations").exists()
    assert "--out" in fails("eval", alone, "--videos", 1, status=2)
    unsaved = run("eval", alone, *options, "--videos", 0, "--out", alone, "--json")
    assert (unsaved.returncode, json.loads(unsaved.stdout)["episodes"]) == (1, 1)


def test_what_cannot_be_evaluated(drawers, tmp_path):
    stranger = train(*write_tasks(tmp_path, 2), "--text-model", "none", out=tmp_path / "run")
    assert "no 'hand' of the shape" in fails("eval", stranger)
    assert LOWER in fails("eval", drawers, "--task", "open it", status=2)
    assert "midpoint" in fails("eval", drawers, "--solver", "rk4", status=2)


def test_demo(tmp_path):
    options = ["--out", tmp_path, "--episodes", 3, "--rollouts", 1, "--minutes", 0.1]
    first = run("demo", *options, "--json", program=FAST)
    assert first.returncode == 0, first.stderr
    result = json.loads(first.stdout)
    assert all(f"[{step}/5]" in first.stderr for step in range(1, 6))
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("tabletop/evaluations/*.json")]
    assert {e["control"]: e["success"] for e in stored} == {
        False: result["success"],
        True: result["swapped_success"],
    }
    assert (tmp_path / "report.html").read_text().count("video/webm") >= 8
    assert "other options" in fails("demo", *options, "--cameras")
