"""Usage, `predict` and `bench`; and what the core links and exports."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import FAST, SHARED, TASKS, fails, reaching, run, tops, train, write_tasks
from writers import write_hdf5

from tops import Policy

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("trian", "did you mean train?"),
        ("train d --out r --minuets 3", "did you mean --minutes?"),
        ("train d --out r --minutes 0,5", "not '0,5'"),
        ("train d --out r --minutes nan", "not 'nan'"),
        ("train d --out r --steps 2.5", "whole number"),
        ("train d --out r --steps 9 --minutes 1", "not both"),
        ("train d --out r --seed 1 --seed=2", "given twice"),
        ("train d --out r --preset tiny", "small, paper"),
        ("train d --out r --method ddpm", "tops, fm"),
        ("train d --out r --orientation sideways", "upside-down"),
        ("train d --out --steps 9", "--out needs a value"),
        ("train d --out r --json=yes", "takes no value"),
        ("train d", "--out"),
        ("predict p", "usage: tops predict"),
    ],
)
def test_wrong_usage(line, phrase):
    assert phrase in fails(*line.split(), status=2)


def test_the_docs_name_every_option_and_every_public_function():
    docs = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    commands = re.findall(r"^  (\w+)", run("--help").stdout, re.MULTILINE)
    options = {o for c in commands for o in re.findall(r"--[\w-]+", run(c, "--help").stdout)}
    headers = "".join(path.read_text() for path in ROOT.glob("include/tops/*.h"))
    functions = set(re.findall(r"TOPS_API [^;(]*?(tops_\w+)\(", headers))
    assert len(options) > 30
    assert [name for name in options | functions if name not in docs] == []

    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", os.environ["TOPS_LIBRARY"]], text=True
    )
    assert set(re.findall(r" T (\w+)", symbols)) - {"_init", "_fini"} == functions


@pytest.mark.parametrize("binary", [FAST, os.environ["TOPS_LIBRARY"]])
def test_the_core_links_only_light_libraries(binary):
    light = {"c", "m", "dl", "pthread", "gomp", "dnnl", "openblas", "jansson", "xxhash", "utf8proc"}
    table = subprocess.check_output(["readelf", "--dynamic", binary], text=True)
    linked = set(re.findall(r"NEEDED.*\[lib(\w+)", table))
    assert "dnnl" in linked
    assert linked <= light


def test_predict_gives_the_error_that_numpy_finds(tmp_path):
    data = write_tasks(tmp_path, 3)
    path = train(*data, "--text-model", "none", out=tmp_path / "run")
    policy, result = Policy(path), tops("predict", path.parent, *data)
    for seed, (row, (task, sign)) in enumerate(zip(result["tasks"], TASKS.items(), strict=True)):
        misses = []
        for episode in reaching(3, sign, seed):
            for t in range(0, 24, 8):
                obs = {key: episode[key][[max(t - 1, 0), t]] for key in policy.inputs}
                recorded = episode["action"][t : t + 16]
                misses.extend(np.abs(policy.predict(obs, task)[: len(recorded)] - recorded))
        assert row["task"] == task
        np.testing.assert_allclose(row["coordinate_errors"], np.mean(misses, 0), rtol=1e-4)
    assert "is not the policy's" in fails("predict", path, *data, "--state", "target,hand")


def test_predict_uses_the_episodes_that_were_held_out(tmp_path):
    data = write_tasks(tmp_path, 8)
    path = train(*data, "--holdout", 0.25, "--text-model", "none", out=tmp_path / "run")
    assert Policy(path).config["training"]["episodes"] == 12
    fresh = write_hdf5(tmp_path / "fresh.hdf5", reaching(5, seed=9), task=next(iter(TASKS)))
    for arguments, expected in [
        (data, (4, True)),
        ([*data, "--holdout", 0.5], (4, True)),
        ([*data, "--holdout", 0], (16, False)),
        ([data[1], fresh], (2 + 5, True)),
    ]:
        result = tops("predict", path, *arguments)
        assert (result["episodes"], result["held_out"]) == expected
    assert "--holdout 0" in fails("predict", path, *data, "--episodes", ":1")


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real datasets")
def test_joints_in_another_order_are_refused(tmp_path):
    source, swapped = SHARED / "cr5_v21", tmp_path / "swapped"
    shutil.copytree(source, swapped, copy_function=shutil.copyfile)
    info = swapped / "meta/info.json"
    info.write_text(re.sub(r"joint_([01])\b", lambda m: f"joint_{1 - int(m[1])}", info.read_text()))
    none = ["--cameras", "none", "--text-model", "none"]
    assert "is number" in fails("train", source, swapped, *none, "--out", tmp_path / "run")
    assert "is number" in fails("predict", train(source, *none, out=tmp_path / "run"), swapped)


def test_bench(tmp_path):
    rows = tops("bench", "--seconds", 0.01, "--batch", 2, program=FAST)["results"]
    assert [(row["preset"], row["evaluations"]) for row in rows] == [("small", 2), ("paper", 2)]
    data = write_tasks(tmp_path, 2, camera=True)
    path = train(*data, "--method", "fm", out=tmp_path / "run")
    (row,) = tops("bench", path, "--seconds", 0.01, "--batch", 2)["results"]
    assert (row["evaluations"], row["cameras"]) == (20, 1)
    assert 0 < row["call_ms"] <= row["call_p99_ms"]
    assert row["samples_per_second"] == pytest.approx(2000 / row["update_ms"], abs=1)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real datasets")
@pytest.mark.parametrize(
    "name", ["pusht.zarr", "gr1_v20", "cr5_v21", "fractal_v30", "robomind_v30"]
)
def test_real_datasets_train_with_no_description(tmp_path, name):
    path = train(SHARED / name, out=tmp_path / "run", program=FAST)
    assert Policy(path).cameras == tops("inspect", SHARED / name, program=FAST)["cameras"]
    assert tops("predict", path, SHARED / name, "--episodes", ":1", program=FAST)["error"] > 0
