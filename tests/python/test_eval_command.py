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
