"""`tops report`: the figures that it gives its page, and the files that it reads and writes."""

import base64
import json
import os
import shutil

import numpy as np
import pytest
from command import FAST, TASKS, fails, metrics, reaching, run, tops, write_tasks
from numpy.testing import assert_allclose
from reports import quick_run, shown, write_evaluation
from safetensors.numpy import load_file
from test_flow_diagnostics import expected
from writers import write_hdf5


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = tmp_path_factory.mktemp("private-data")
    out = tmp_path_factory.mktemp("runs") / "run"
    quick_run(*write_tasks(data, 6), "--horizon", 4, out=out, steps=400)
    shutil.rmtree(data)
    return out


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def report(folder):
    (summary,) = tops("report", folder, "--threads", 1)["runs"]
    (data,) = shown(folder / "report.html")
    return summary, data


def source_covariance(policy, task):
    """For a flow whose sources all have two components."""
    weights, deviations, means, factors = (
        np.split(policy[f"flow.{name}"].astype(float), len(TASKS))[task]
        for name in ("weights", "deviations", "means", "factors")
    )
    within = (
        weight * (rows.T @ rows + deviation**2 * np.eye(rows.shape[1]))
        for weight, deviation, rows in zip(weights, deviations, np.split(factors, 2), strict=True)
    )
    return sum(within) + np.cov(means.T, aweights=weights[:, 0], ddof=0)


def test_the_diagnostics_come_from_the_run_alone_and_match_scipy(folder):
    summary, data = report(folder)
    policy, kept = (load_file(folder / f"{name}.safetensors") for name in ("policy", "chunks"))
    owners = set(zip(kept["episodes"], kept["tasks"], strict=True))
    assert sorted(owners) == [(episode, episode // 6) for episode in range(12)]
    rhos = np.split(policy["flow.rho"][:, 0], np.cumsum(policy["flow.entries"][:, 2]))
    assert [fit["task"] for fit in summary["flow"]["fits"]] == list(TASKS)
    for task, fit in enumerate(summary["flow"]["fits"]):
        covariance, chunks = source_covariance(policy, task), kept["chunks"][kept["tasks"] == task]
        for name, value in expected(covariance, chunks, rhos[task]).items():
            found = list(fit[name].values()) if "risk" in name else fit[name]
            assert_allclose(found, value, rtol=1e-3, err_msg=name)
        assert all(0 < overlap <= 1 for overlap in fit["split_overlaps"])

        drawings = data["flow"]["fits"][task]["drawings"]
        for kind in ("linear", "scheduled"):
            assert_allclose(np.mean(drawings[f"{kind}_risk"]), fit["expansion_risk"][kind], 1e-3)
        widest = policy["flow.directions"][policy["flow.entries"][:task, 2].sum()]
        assert_allclose(drawings["stretch"]["chunks"][0], chunks @ widest, atol=1e-3)
    assert "private-data" not in (folder / "report.html").read_text()


def test_reverse_images_are_drawn_in_the_plane_that_the_others_choose(folder):
    bank = load_file(folder / "bank.safetensors")
    images = bank["images"][bank["tasks"] == 1]
    drawn, others = np.split(images, 2)
    plane = np.linalg.svd(others)[2][:2]
    clouds = report(folder)[1]["flow"]["fits"][1]["drawings"]["clouds"]
    lengths = np.linalg.norm(drawn @ plane.T, axis=1)
    assert_allclose(np.hypot(*clouds["images"]), lengths, atol=0.02 * lengths.max())
    assert_allclose(clouds["deviation"], np.sqrt(images.var(0).mean()), rtol=1e-3)


def test_losses_keep_their_stages_and_a_long_log_is_averaged(folder):
    lines = metrics(folder)
    stages = report(folder)[1]["training"]
    assert [stage["stage"] for stage in stages] == ["warm-up", "reversal", "fit", "continuation"]
    logged = [[line["updates"], line["loss"]] for line in lines if "loss" in line]
    assert_allclose([point for stage in stages for point in stage["losses"]], logged, rtol=1e-4)

    long = [lines[0] | {"updates": n + 1, "loss": n} for n in range(3000)]
    text = "".join(json.dumps(line) + "\n" for line in long)
    (folder / "metrics.jsonl").write_text(text + '{"stage": "warm')  # as it is being written
    (stage,) = report(folder)[1]["training"]
    assert stage["losses"] == [[n + 10, n + 4.5] for n in range(0, 3000, 10)]


def test_each_file_that_a_run_lacks_costs_only_its_own_figures(folder):
    whole = report(folder)[0]["flow"]
    (folder / "policy.safetensors").unlink()
    assert report(folder)[0]["flow"] == whole
    (folder / "chunks.safetensors").unlink()
    fit = report(folder)[0]["flow"]["fits"][0]
    assert (fit["cost_share"], fit["isotropic_overlap"], fit["task"]) == (None, None, None)
    for name in ("loadings", "expansion_risk"):
        assert fit[name] == whole["fits"][0][name]
    (folder / "checkpoint.safetensors").unlink()
    assert report(folder)[0]["flow"] is None


def test_a_rotation_is_named_by_the_six_numbers_that_are_learned(tmp_path):
    episodes = [e | {"action": np.tile(e["action"] / 100, 3)[:, :5]} for e in reaching(3)]
    data = write_hdf5(tmp_path / "a.hdf5", episodes)
    flow = report(quick_run(data, "--rotation", "euler:1", out=tmp_path / "run"))[0]["flow"]
    entries = [f"rotation:1 R{row}{column}" for row in (1, 2) for column in (1, 2, 3)]
    assert flow["coordinates"] == ["actions[0]", *entries, "actions[4]"]


def test_many_tasks_are_sampled_and_pooled_tasks_share_one_fit(tmp_path):
    names = [f"task {n}" for n in range(90)]
    episodes = reaching(80, frames=32) + reaching(10, frames=8)
    data = write_hdf5(tmp_path / "a.hdf5", episodes, episode_tasks=names)
    summary, _ = report(quick_run(data, "--horizon", 2, out=tmp_path / "run"))
    assert [fit["task"] for fit in summary["flow"]["fits"]] == names[:80:2]
    assert summary["flow"]["pooled_tasks"] == 10
    assert "40 of the 81" in summary["notes"][0]


def test_a_long_chunk_goes_without_its_splits_and_says_so(tmp_path):
    data = write_hdf5(tmp_path / "a.hdf5", reaching(2))
    folder = quick_run(data, "--horizon", 330, out=tmp_path / "run", steps=2)
    (summary,) = tops("report", folder, program=FAST)["runs"]
    (fit,) = summary["flow"]["fits"]
    assert 0 < fit["cost_share"] <= 1
    assert set(fit["split_overlaps"]) == {None}
    assert "the half-splits 0/1" in summary["notes"][0]


def test_only_a_report_is_ever_replaced(folder, tmp_path):
    other = shutil.copytree(folder, tmp_path / "elsewhere/run")
    for _ in range(2):
        assert run("report", folder, other, cwd=tmp_path).stdout == "report: report.html\n"
    assert [each["name"] for each in shown(tmp_path / "report.html")] == ["run", "elsewhere/run"]
    other = other.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    assert run("report", ".", cwd=other).returncode == 0
    assert shown(other / "report.html")[0]["name"] == "caf?"

    (folder / "report.html").write_text("<!doctype html>\nmine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "not a tops report" in fails("report", folder)
    assert "not a tops report" in fails("report", folder, "--out", folder / "policy.safetensors")
    assert "is not a file" in fails("report", folder, "--out", tmp_path)
    assert "cannot write" in fails("report", folder, "--out", tmp_path / "none/report.html")
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("model", "named"), [("/home/ann/bert", "bert"), ("../bert/", "bert"), ("lab/bert", "lab/bert")]
)
def test_a_models_folder_is_named_without_its_path(folder, model, named):
    config = json.loads((folder / "config.json").read_text())
    config["settings"]["text_model"] = model
    (folder / "config.json").write_text(json.dumps(config))
    tops("report", folder)
    assert shown(folder / "report.html")[0]["settings"]["text_model"] == named


def test_what_is_not_a_whole_run_is_named(folder, tmp_path):
    assert "does not exist" in fails("report", folder, tmp_path / "none", "--out", tmp_path / "r")
    assert "no config.json" in fails("report", tmp_path)
    assert "usage" in fails("report", status=2)
    for name in ("chunks.safetensors", "bank.safetensors", "metrics.jsonl", "policy.safetensors"):
        (folder / name).write_bytes((folder / name).read_bytes()[:-9] + b"damaged!\n")
        assert f"{name} is damaged" in fails("report", folder)
    assert not (folder / "report.html").exists()


def test_the_chunks_of_another_run_are_refused(folder, tmp_path):
    other = quick_run(*write_tasks(tmp_path, 3), "--horizon", 4, out=tmp_path / "other")
    shutil.copy(other / "chunks.safetensors", folder)
    assert "chunks.safetensors: the chunks are not those" in fails("report", folder)


def test_the_largest_evaluation_leads_and_a_wrong_one_is_left_out(folder):
    write_evaluation(folder, "a-control", {"x": 0}, 99, control=True)
    write_evaluation(folder, "b-lucky", {"x": 2}, 2)
    write_evaluation(folder, "c-main", {"x": 3, "y": 9}, seed=2**64 - 1)
    wrong = {
        "stale": ({"policy": "0" * 16}, "not of the run's present policy"),
        "later": ({"version": 2}, "version 2"),
        "foreign": ({"format": "other"}, "not a tops-evaluation"),
        "inflated": ({"success": 0.9}, "impossible"),
        "vague": ({"interval": [0.1]}, "index 1"),
        "nameless": ({"tasks": [{"success": 1}]}, "task"),
    }
    for name, (changes, _) in wrong.items():
        write_evaluation(folder, name, {"x": 5}, **changes)
    (folder / "evaluations/torn.json").write_text("{")
    os.mkfifo(folder / "evaluations/pipe.json")
    summary, _ = report(folder)
    assert [each["title"] for each in summary["evaluations"]] == ["c-main", "b-lucky", "a-control"]
    assert [task["successes"] for task in summary["evaluations"][0]["tasks"]] == [3, 9]
    notes = {note.split()[2].removesuffix(".json"): note for note in summary["notes"]}
    assert set(notes) == {*wrong, "torn", "pipe"}
    for name, (_, reason) in wrong.items():
        assert reason in notes[name]
    assert notes["stale"] in run("report", folder).stderr


def test_videos_are_embedded_whole_and_only_from_their_own_folder(folder):
    home = folder / "evaluations"
    home.mkdir()
    clips = {f"{size}.webm": np.random.default_rng(size).bytes(size) for size in (300, 301, 302)}
    for name, content in clips.items():
        (home / name).write_bytes(content)
    for secret in (folder / "secret.mp4", folder / "evaluations.mp4", home / "secret.txt"):
        secret.write_text("secret")
    (home / "link.mp4").symlink_to(folder / "secret.mp4")
    (home / "huge.mp4").touch()
    os.truncate(home / "huge.mp4", 25 << 20)
    refused = {
        "../secret.mp4": "leads out",
        "../evaluations.mp4": "leads out",
        "link.mp4": "leads out",
        str(folder / "secret.mp4"): "cannot find",
        "secret.txt": "not .webm or .mp4",
        "huge.mp4": "past 24 MiB",
    }
    videos = [{"file": file, "task": "x", "success": True} for file in [*refused, *clips]]
    write_evaluation(folder, "main", {"x": 5}, videos=videos)
    summary, data = report(folder)
    assert [video["address"] for video in data["evaluations"][0]["videos"]] == [
        f"data:video/webm;base64,{base64.b64encode(content).decode()}" for content in clips.values()
    ]
    for note, reason in zip(summary["notes"], refused.values(), strict=True):
        assert reason in note
