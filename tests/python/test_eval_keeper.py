"""Evaluations that are left in a run, and what the report makes of them."""

import json
import shutil

import pytest
from command import reaching, tops
from reports import checksum, quick_run, shown
from test_eval_command import run
from writers import write_hdf5

from tops.eval.keeper import Film, Keeper
from tops.eval.rollout import Ending, Outcome
from tops.eval.summary import summarise


@pytest.fixture
def folder(tmp_path):
    return quick_run(write_hdf5(tmp_path / "a.hdf5", reaching(2)), out=tmp_path / "run")


def evaluate(policy, *options):
    fixed = ["pusht", policy, "--json", "--workers", "1", "--episodes", "1"]
    result = run(*fixed, *options, policy="Jostler")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def test_only_a_repeat_replaces_an_evaluation(folder):
    printed, _ = evaluate(folder)
    (path,) = (folder / "evaluations").iterdir()
    head = {"format": "tops-evaluation", "version": 1, "policy": checksum(folder)}
    assert json.loads(path.read_text()) == head | printed | {
        "title": "Push-T",
        "variant": False,
        "videos": [],
    }
    path.write_text("to be replaced")
    evaluate(folder / "policy.safetensors")
    evaluate(folder, "--episodes", "2")
    evaluate(folder, "--solver", "euler", "--seed", str(2**64 - 1))
    (summary,) = tops("report", folder)["runs"]
    assert summary["notes"] == []
    assert sorted((each["title"], each["episodes"]) for each in summary["evaluations"]) == [
        ("Push-T", 1), ("Push-T", 2), (f"Push-T: euler solver, seed {2**64 - 1}", 1),
    ]  # fmt: skip


def test_a_run_that_cannot_be_written_still_gives_its_results(folder):
    (folder / "evaluations").write_text("in the way")  # permissions would not stop root
    printed, messages = evaluate(folder)
    assert printed["episodes"] == 1
    assert "not kept for tops report" in messages


def test_a_policy_outside_a_run_leaves_nothing(folder, tmp_path):
    assert Keeper.of(str(folder))
    assert Keeper.of(shutil.copy(folder / "policy.safetensors", tmp_path)) is None
    assert Keeper.of(str(shutil.copy(folder / "policy.safetensors", folder / "older"))) is None
    assert Keeper.of("ws://127.0.0.1:1") is None


def test_the_first_films_are_kept_and_outlast_a_repeat_without_any(folder, tmp_path):
    outcomes = [Outcome(f"task {n}", list(Ending)[n % 2], 0, 1, "do it") for n in range(15)]
    for n in range(15):
        (tmp_path / f"{n}.mp4").write_text(f"film {n}")
    results = {"simulator": "libero"} | summarise(outcomes, has_score=False)
    for filmed in (range(1, 15), []):  # the first file is from some other evaluation
        films = [Film(o, tmp_path / f"{n}.mp4", n in filmed) for n, o in enumerate(outcomes)]
        Keeper.of(str(folder)).keep(results | {"title": "title"}, {}, films)
        tops("report", folder)
        ((evaluation,),) = (each["evaluations"] for each in shown(folder / "report.html"))
        videos = [(video["task"], video["success"]) for video in evaluation["videos"]]
        assert videos == [(f"task {n}", n % 2 == 0) for n in range(1, 13)]
