"""`tops train`: its stages, its folder, resuming, and bad input."""

import re
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from command import FAST, TASKS, fails, final_miss, metrics, reaching, run, tops, train, write_tasks
from safetensors.numpy import load_file
from writers import random_episodes, write_hdf5, write_zarr

from tops import ObservationError, Policy


@pytest.fixture
def data(tmp_path):
    return write_hdf5(tmp_path / "démos with spaces.hdf5", reaching(12))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_four_stages_share_the_steps(data, tmp_path):
    policy = train(data, out=tmp_path / "run", steps=401, program=FAST)
    lines = metrics(policy.parent)
    assert [(line["stage"], line["updates"]) for line in lines] == [
        ("warm-up", 100), ("warm-up", 200), ("reversal", 200), ("fit", 200),
        ("continuation", 300), ("continuation", 400), ("continuation", 401),
    ]  # fmt: skip
    assert lines[1]["loss"] < lines[0]["loss"]
    (flow,) = tops("inspect", policy)["flows"]
    assert (flow["components"], flow["rank"]) == (2, 20)
    assert flow["expansions"] > 0
    assert load_file(policy.parent / "bank.safetensors")["images"].shape == (lines[2]["images"], 32)
    about = tops("inspect", policy.parent)
    assert (about["stage"], about["updates"]) == ("done", 401)


def test_standard_flow_matching_learns_too(tmp_path):
    data = write_hdf5(tmp_path / "a.hdf5", reaching(60))
    path = train(data, "--method", "fm", out=tmp_path / "run", steps=1200, batch=64, program=FAST)
    assert {line["stage"] for line in metrics(path.parent)} == {"warm-up"}
    assert Policy(path).evaluations == 20
    assert final_miss(Policy(path), None, 1) < 8


def test_the_paper_preset_learns(data, tmp_path):
    path = train(
        data, "--preset", "paper", "--horizon", 4, out=tmp_path / "run", steps=200, program=FAST
    )
    about = tops("inspect", path, program=FAST)
    assert about["network"]["architecture"] == "dit"
    hands = np.concatenate([episode["hand"] for episode in reaching(12)])
    assert tops("predict", path, data, program=FAST)["error"] < np.abs(hands).mean() / 100 / 2


def test_minutes_set_the_budget(data, tmp_path):
    result = tops("train", data, "--minutes", 0.05, "--out", tmp_path / "run", program=FAST)
    ends = {line["stage"]: line["seconds"] for line in metrics(tmp_path / "run")}
    assert list(ends) == ["warm-up", "reversal", "fit", "continuation"]
    assert ends["warm-up"] >= 1.3
    assert result["seconds"] >= 2.7  # how soon after that it ends is up to the machine


@pytest.mark.parametrize("camera", [False, True])
def test_a_run_killed_again_and_again_ends_in_the_same_bits(tmp_path, camera):
    data = write_tasks(tmp_path, 8, camera=camera)
    options = [*data, "--steps", 300, "--batch", 8, "--threads", 2, "--text-model", "none"]
    began = time.monotonic()
    tops("train", *options, "--out", tmp_path / "whole", program=FAST)
    seconds = time.monotonic() - began

    folder, rng, stages = tmp_path / "broken", np.random.default_rng(0), set()
    command = [FAST, "train", *map(str, options), "--checkpoint-every", "0.03", "--out", folder]
    for attempt in range(1, 200):
        with subprocess.Popen(
            command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as process:
            try:
                assert process.wait(rng.uniform(0, seconds * attempt / 20)) == 0
                break
            except subprocess.TimeoutExpired:
                process.kill()
        if (folder / "checkpoint.safetensors").exists():
            stages.add(tops("inspect", folder, program=FAST)["stage"])

    assert stages >= {"warm-up", "continuation"}
    assert (
        contents(folder)["policy.safetensors"] == contents(tmp_path / "whole")["policy.safetensors"]
    )
    untimed = [[line | {"seconds": 0} for line in metrics(f)] for f in (folder, tmp_path / "whole")]
    assert untimed[0] == untimed[1]


@pytest.mark.parametrize("stage", ["reversal", "fit", "continuation"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stop_in_each_stage_resumes(data, tmp_path, stage, how):
    options = ["train", data, "--steps", "120", "--batch", "8", "--out"]
    tops(*options, tmp_path / "whole", program=FAST)
    with subprocess.Popen(
        [FAST, *options, tmp_path / "run"], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith(stage))
        process.send_signal(how)
        assert how == signal.SIGKILL or "the same command resumes" in process.stderr.read()
    assert "Resuming after" in run(*options, tmp_path / "run", program=FAST).stderr
    assert len({contents(tmp_path / name)["policy.safetensors"] for name in ("whole", "run")}) == 1


def test_a_finished_run_stays_as_it_is(data, tmp_path):
    folder = train(data, out=tmp_path / "run").parent
    before = contents(folder)
    train(data.rename(tmp_path / "moved.hdf5"), out=folder)
    assert contents(folder) == before
    assert (
        train(tmp_path / "moved.hdf5", "--seed", 1, out=tmp_path / "other").read_bytes()
        != before["policy.safetensors"]
    )


def test_a_different_run_is_never_replaced(data, tmp_path):
    folder = train(data, out=tmp_path / "run").parent
    before, same = contents(folder), ["--batch", 8, "--out", folder]
    assert "its steps is 4, not 6" in fails("train", data, "--steps", 6, *same)
    for option, value, setting in [
        ("--seed", 1, "seed"),
        ("--method", "fm", "method"),
        ("--state", "hand", "state"),
        ("--targets", "absolute", "targets"),
        ("--episodes", "1:", "episodes"),
    ]:
        assert f"its {setting} is" in fails("train", data, "--steps", 4, option, value, *same)
    episodes = reaching(12)
    episodes[7]["action"][3, 1] += 0.01
    assert "data_fingerprint" in fails("train", write_hdf5(data, episodes), "--steps", 4, *same)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["policy.safetensors", "config.json", "metrics.jsonl"])
def test_other_files_in_the_folder_are_never_replaced(data, tmp_path, name):
    (tmp_path / name).write_text("{}")
    assert name in fails("train", data, "--steps", 4, "--out", tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_nothing_is_written_into_a_dataset(tmp_path):
    data = write_zarr(tmp_path / "a.zarr", random_episodes([20]))
    assert "inside the dataset" in fails("train", data, "--steps", 4, "--out", data / "new/run")
    assert not (data / "new").exists()
    train(data, out=tmp_path / "a.zarr-run")


def test_two_trainings_cannot_share_a_folder(data, tmp_path):
    options = ["train", data, "--minutes", "1", "--out", tmp_path / "run"]
    with subprocess.Popen([FAST, *options], stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if line.startswith("network"))
        message = fails(*options)
        first.kill()
    assert "another process is training" in message


def test_with_no_budget_it_chooses_one_and_says_how_long_it_will_take(data, tmp_path):
    command = [FAST, "train", data, "--batch", "4096", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        budget = next(line for line in process.stderr if line.startswith("budget"))
        forecast = next(line for line in process.stderr if line.startswith("time"))
        process.kill()
    assert "4000 updates" in budget
    assert re.search(r"about \d+:\d\d", forecast)


def test_a_damaged_checkpoint_is_named_and_kept(data, tmp_path):
    folder = train(data, out=tmp_path / "run").parent
    checkpoint = folder / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    before = contents(folder)
    assert "checkpoint.safetensors is damaged" in fails(
        "train", data, "--steps", 4, "--batch", 8, "--out", folder
    )
    assert contents(folder) == before


def test_a_full_disk_leaves_a_run_that_resumes(data, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = ["train", data, "--steps", 4, "--batch", 8, "--out", tmp_path / "run"]
    assert "cannot write" in fails(*options, preexec_fn=limit_files)
    assert sorted(contents(tmp_path / "run")) == ["config.json", "metrics.jsonl"]
    assert (
        train(data, out=tmp_path / "run").read_bytes()
        == train(data, out=tmp_path / "b").read_bytes()
    )


def test_a_loss_that_diverges_is_an_error_and_no_policy(data, tmp_path):
    message = fails(
        "train", data, "--rate", 1000, "--steps", 50, "--batch", 8, "--out", tmp_path / "run"
    )
    assert "diverged" in message
    assert "--rate" in message
    assert not (tmp_path / "run/policy.safetensors").exists()


def test_bad_data_is_named_before_a_folder_is_made(data, tmp_path):
    episodes, out = reaching(3), ["--out", tmp_path / "run"]
    episodes[1]["hand"][5, 1] = np.nan
    assert "No such file" in fails("train", tmp_path / "absent", *out)
    assert "'hand'" in fails("train", data, "--state", "hnad", *out)
    assert "frame 5" in fails("train", write_hdf5(tmp_path / "nan.hdf5", episodes), *out)
    assert "empty" in fails(
        "train", write_zarr(tmp_path / "a.zarr", random_episodes([4, 0, 4])), *out
    )
    assert "limit of 4096" in fails("train", data, "--horizon", 3000, *out)
    episodes[1]["hand"][5, 1] = 3e38
    assert "no measurement" in fails("train", write_hdf5(tmp_path / "huge.hdf5", episodes), *out)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("lengths", [[1], [3, 2], [5, 200]])
def test_constant_numbers_short_episodes_and_lone_episodes_train(tmp_path, lengths):
    episodes = random_episodes(lengths)
    for episode in episodes:
        episode["state"][:, 1] = 7
        episode["action"][:, 0] = -3
    names = list(TASKS)[: len(lengths)]
    data = write_hdf5(tmp_path / "a.hdf5", episodes, episode_tasks=names)
    policy = Policy(train(data, "--text-model", "none", out=tmp_path / "run"))
    chunk = policy.predict({"state": episodes[0]["state"][0] + [0, 0.01, 0, 0, 0]}, names[0])
    assert np.isfinite(chunk).all()
    assert (chunk[:, 0] == -3).all()


def test_datasets_train_together_each_with_its_own_task(tmp_path):
    data = [
        write_zarr(tmp_path / "a.zarr", random_episodes([30], seed=1)),
        write_zarr(tmp_path / "b.zip", random_episodes([30], seed=2), zarr_format=3),
    ]
    tasks = ["--task", "first\x1b[2J", "--task", "zweite Aufgäbe", "--text-model", "none"]
    path = train(*data, *tasks, out=tmp_path / "run")
    assert Policy(path).tasks == ["first\x1b[2J", "zweite Aufgäbe"]
    assert "\x1b" not in run("inspect", path).stdout
    assert "--task" in fails("predict", path, data[1])
    (row,) = tops("predict", path, data[1], "--task", "zweite Aufgäbe")["tasks"]
    assert row["task"] == "zweite Aufgäbe"


@pytest.mark.parametrize("parked", [lambda _: 90, lambda _: 2048, lambda index: 2000 + 9 * index])
def test_a_parked_joint_adds_nothing_to_learn(tmp_path, parked):
    def loss(name, episodes):
        folder = train(write_hdf5(tmp_path / f"{name}.hdf5", episodes), out=tmp_path / name).parent
        return metrics(folder)[0]["loss"]

    with_joint = [
        episode
        | {
            key: np.pad(episode[key], [(0, 0), (0, 1)], constant_values=parked(index))
            for key in ("hand", "action")
        }
        for index, episode in enumerate(reaching(12))
    ]
    assert loss("with", with_joint) < 1.5 * loss("without", reaching(12))


def test_reversal_gives_way_to_a_short_budget(tmp_path):
    names = [f"task {index}" for index in range(40)]
    data = write_hdf5(tmp_path / "a.hdf5", reaching(40, frames=128), episode_tasks=names)
    options = ["--preset", "paper", "--batch", 4, "--minutes", 0.05, "--text-model", "none"]
    tops("train", data, *options, "--out", tmp_path / "run", program=FAST)
    (reversal,) = [line for line in metrics(tmp_path / "run") if line["stage"] == "reversal"]
    assert reversal["images"] < 40 * 128


def test_files_of_one_folder_must_agree_on_units(tmp_path):
    (tmp_path / "data").mkdir()
    write_hdf5(tmp_path / "data/degrees.hdf5", reaching(3))
    write_hdf5(
        tmp_path / "data/radians.hdf5",
        [{k: np.radians(v) for k, v in e.items()} for e in reaching(3)],
    )
    message = fails("train", tmp_path / "data", "--out", tmp_path / "run")
    assert "radians.hdf5 but" in message
    path = train(tmp_path / "data", "--mix", out=tmp_path / "run")
    assert tops("predict", path, tmp_path / "data")["episodes"] == 6


def test_an_angle_in_degrees_is_refused_beside_a_wide_number(tmp_path):
    episodes = [
        e | {"hand": np.hstack([e["hand"] * 3, e["hand"][:, :1] / 30])} for e in reaching(9)
    ]
    policy = Policy(train(write_hdf5(tmp_path / "a.hdf5", episodes), out=tmp_path / "run"))
    policy.predict({"hand": [0, 0, 9], "target": [0, 0]})
    with pytest.raises(ObservationError, match="number 2 of 'hand' is 90"):
        policy.predict({"hand": [0, 0, 90], "target": [0, 0]})
