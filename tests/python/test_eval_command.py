import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def run(*arguments, policy="Experts", prelude=""):
    """The command in a process of its own, with a stand-in for tops.Policy."""
    program = f"""
import runpy, sys, eval_stand_ins, tops
tops.Policy = eval_stand_ins.{policy}
{prelude}
runpy.run_module("tops.eval", run_name="__main__")
"""
    command = [sys.executable, "-c", program, *arguments]
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"PYTHONPATH": search_path}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def assert_one_line_error(result, status, text):
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert text in line


def test_json_is_alone_on_stdout_and_the_same_for_any_number_of_workers():
    arguments = ["pusht", "p", "--episodes", "5", "--json", "--solver", "euler", "--steps", "3"]
    one = run(*arguments, "--workers", "1", policy="Jostler")
    two = run(*arguments, "--workers", "2", policy="Jostler")
    other_seed = run(*arguments, "--workers", "1", "--seed", "1", policy="Jostler")
    assert one.stdout == two.stdout
    assert "banner" in two.stderr
    assert "5/5 episodes" in two.stderr
    results = json.loads(one.stdout)
    assert (results["solver"], results["evaluations"], results["episodes"]) == ("euler", 6, 5)
    assert results["score_interval"][0] < results["score"] < results["score_interval"][1]
    assert json.loads(other_seed.stdout)["score"] != results["score"]


def test_the_table_has_a_row_a_task_and_a_total():
    tasks = ["reach-v3", "door-open-v3"]
    result = run("metaworld", "p", "--episodes", "2", "--workers", "1", "--tasks", *tasks, *tasks)
    rows = [line.split()[:3] for line in result.stdout.splitlines()[1:-1]]
    assert rows == [[task, "2", "1.000"] for task in tasks] + [["all", "4", "1.000"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pusht p --epsiodes 3", "did you mean --episodes?"),
        ("--sovler=euler pusht p", "did you mean --solver?"),
        ("pusht p --episodes 0", "--episodes"),
        ("pusht p --seed -1", "--seed"),
        ("pusht p --solver rk4", "midpoint"),
        ("pusht", "POLICY"),
        ("push-t p", "pusht"),
        ("metaworld p --tasks reach", "reach-v3"),
        ("pusht p --videos v", "--videos is only for libero"),
        ("libero p --suite gaol", "goal"),
        ("libero p --episodes 51", "--starts random"),
        ("libero http://127.0.0.1:1", "ws://HOST:PORT"),
        ("libero ws://127.0.0.1:1 --steps 2", "the server's"),
    ],
)
def test_wrong_usage(arguments, message):
    assert_one_line_error(run(*arguments.split()), 2, message)


def test_a_policy_for_another_simulator_fails():
    assert_one_line_error(run("pusht", "p", policy="Still"), 1, "state [39]")


def test_a_missing_simulator_says_what_to_install():
    uninstall = "sys.modules['metaworld'] = None"
    result = run("metaworld", "p", "--workers", "1", policy="Still", prelude=uninstall)
    assert_one_line_error(result, 1, "pip install 'tops[metaworld]'")


def test_missing_libero_says_how_to_get_it():
    result = run("libero", "p", prelude="sys.modules['libero'] = None")
    assert_one_line_error(result, 1, "./run python -m tops.eval libero")


def test_an_evaluation_resumes_only_from_its_own_results(tmp_path):
    policy, kept = tmp_path / "policy", tmp_path / "new/results.jsonl"
    policy.write_text("weights")

    def evaluate(episodes, *options):
        fixed = ["pusht", policy, "--json", "--workers", "1", "--episodes", str(episodes)]
        return run(*fixed, *options, policy="Jostler")

    evaluate(2, "--results", kept)
    kept.write_bytes(kept.read_bytes()[:-9])  # killed while writing the second
    resumed = evaluate(3, "--results", kept)
    assert "2/2 episodes" in resumed.stderr
    assert resumed.stdout == evaluate(3).stdout == evaluate(3, "--results", kept).stdout
    before = kept.read_text()
    assert [json.loads(line).get("episode") for line in before.splitlines()] == [None, 0, 1, 2]

    assert "made with seed 0, not 1" in evaluate(3, "--results", kept, "--seed", "1").stderr
    assert "not an evaluation's results" in evaluate(3, "--results", policy).stderr
    assert policy.read_text() == "weights"
    with kept.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another evaluation" in evaluate(3, "--results", kept).stderr
    policy.write_text("other weights")
    assert "made with policy" in evaluate(3, "--results", kept).stderr
    assert kept.read_text() == before
