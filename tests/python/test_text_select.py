"""`tops select`, on a policy that `tops train` wrote."""

import json
import os
import subprocess

import pytest
from writers import random_episodes, write_zarr

TASKS = ["open the door", "close the door"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("select")
    (folder / "wordings.csv").write_text("task,wording\nopen the door,let me in\n")
    command = ["tops", "train", "--out", folder / "run", "--steps", "4", "--threads", "1"]
    for number, task in enumerate(TASKS):
        data = write_zarr(folder / f"{number}.zarr", random_episodes([40] * 3, seed=number))
        command += [data, "--task", task]
    command += ["--wordings", folder / "wordings.csv"]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "run"


def select(*words, given=b"", **variables):
    command = ["tops", "select", "--threads", "1", *words]
    environment = {**os.environ, **variables}
    return subprocess.run(command, input=given, env=environment, capture_output=True, check=False)


def answers(done):
    assert (done.returncode, done.stderr) == (0, b"")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_refusal_is_an_answer(run):
    texts = ["Let me in!", "shut the door", "open the window"]
    known, new, refused = answers(select(run, "--json", *texts))
    assert known == {"instruction": texts[0], "task": TASKS[0], "confidence": 1, "refusal": None}
    assert (new["task"], refused["task"]) == (TASKS[1], None)
    assert 1 > new["confidence"] > 0.5 > refused["confidence"] >= 0
    assert "the nearest: 'open the door'" in refused["refusal"]
    assert answers(select(run, "--json", "--nearest", texts[2]))[0]["task"] == TASKS[0]


def test_each_line_gets_a_line(run):
    given = b"\xef\xbb\xbfopen the door\r\n\n\xff\nclose the door"
    found = answers(select(run / "policy.safetensors", "--json", given=given))
    assert [answer["task"] for answer in found] == [TASKS[0], None, None, TASKS[1]]
    assert found[0]["instruction"] == TASKS[0]
    lines = select(run, given=given).stdout.decode().splitlines()
    assert [line.split()[0] for line in lines] == ["open", "refused:", "refused:", "close"]


def test_a_line_is_answered_before_the_next_is_read(run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["timeout", "20", "tops", "select", run], **pipes, bufsize=0) as process:
        for task in TASKS:
            process.stdin.write(f"{task}\n".encode())
            assert process.stdout.readline() == f"{task} (1.00)\n".encode()


def test_a_missing_model_is_a_failure(run, tmp_path):
    done = select(run, "let me in", "shut the door", HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert (done.returncode, done.stdout) == (1, b"open the door (1.00)\n")
    assert b"needs the text model" in done.stderr
