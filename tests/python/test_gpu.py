"""The CUDA back end against the reference, PyTorch and the CPU.

Its planner and kernels run here on an emulator. bench/gpu-check sets TOPS_TEST_GPU, and then the
same tests run on the real thing, each program under the command in TOPS_TEST_WRAPPER, if any.
"""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from command import TASKS, fails, final_miss, picture, tops, train, write_tasks
from safetensors.numpy import load_file
from test_mpi import job_fails, loopback, ranks, succeeds  # noqa: F401
from test_network import CASES, DIT, Tolerances, check_learning

import twin
from tops import Error, Policy

IS_REAL = "TOPS_TEST_GPU" in os.environ
needs_a_gpu = pytest.mark.skipif(not IS_REAL, reason="too slow for the emulator")
needs_no_gpu = pytest.mark.skipif(IS_REAL, reason="for a machine without a GPU")

# A call is in fp16, and training in bf16. A ReLU near 0 that rounds the other way changes a
# gradient by more than the rounding.
ROUNDED = Tolerances(call=2e-3, forward=2e-2, gradient=5e-2, camera_gradient=0.25, weights=0.4)
MORE_CASES = {
    "dit-long": DIT | {"horizon": 70, "width": 96, "heads": 2},  # too long for shared memory
    "dit-wide": DIT | {"width": 520, "hidden": 1100, "heads": 5, "depth": 1, "horizon": 2},
}
TO, AWAY = TASKS


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The folder of programs that have a GPU."""
    built = Path(shutil.which("dump_network")).parent
    if IS_REAL:
        return built
    folder = tmp_path_factory.mktemp("emulated")
    modules = "libtops-hdf5.so", "libtops-mpi.so", "emulated/libtops-cuda.so"
    for name in "tops", "test_ops", "dump_network", *modules:
        shutil.copy(built / name, folder)
    return folder


def check_call(*command):
    subprocess.run([*shlex.split(os.environ.get("TOPS_TEST_WRAPPER", "")), *command], check=True)


def test_each_operation_agrees_with_the_reference(programs):
    check_call(programs / "test_ops", "cuda")


@pytest.mark.parametrize("case", [*CASES, *MORE_CASES])
def test_each_network_agrees_with_pytorch(programs, tmp_path, case):
    sizes, path = MORE_CASES.get(case) or CASES[case][0], tmp_path / "dump.safetensors"
    check_call(programs / "dump_network", "cuda", json.dumps(sizes), path)
    check_learning(twin.read(path)[1], sizes, ROUNDED)


@needs_no_gpu
def test_convolutions_that_cudnn_cannot_fuse_are_done_apart(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("EMULATED_CUDNN_CANNOT_FUSE", "1")
    test_each_network_agrees_with_pytorch(programs, tmp_path, "mlp-cameras")


@needs_no_gpu
def test_ranks_may_not_share_a_gpu(programs, tmp_path):
    options = [*write_tasks(tmp_path, 2), "--text-model", "none", "--steps", 2, "--batch", 2]
    job = ranks(2, *options, "--out", tmp_path / "run", program=programs / "tops")
    assert "only 1 of the 2 ranks have a GPU of their own" in job_fails(*job, "--device", "cuda")
    assert " on cpu " in succeeds(*job, "--device", "auto").stderr


def train_on(device, programs, data, out, *options, **budget):
    options = ["--device", device, "--text-model", "none", "--vision-model", "none", *options]
    return train(*data, *options, out=out, program=programs / "tops", **budget)


def test_pictures_that_do_not_fit_are_streamed_to_the_same_effect(programs, tmp_path, monkeypatch):
    data = write_tasks(tmp_path, 2, camera=True, frames=6)
    options = {"steps": 3, "batch": 2}
    kept = train_on("cuda", programs, data, tmp_path / "kept", "--method", "fm", **options)
    monkeypatch.setenv("TOPS_GPU_CACHE_MIB", "0")
    streamed = train_on("cuda", programs, data, tmp_path / "streamed", "--method", "fm", **options)
    assert kept.read_bytes() == streamed.read_bytes()


@needs_a_gpu
def test_a_policy_learns_on_either_device_and_runs_on_both(programs, tmp_path):
    data = write_tasks(tmp_path, 100, camera=True, frames=16)
    obs = {"hand": np.array([10.0, -20.0]), "front_image": picture([60, 30])}
    for device in "cuda", "cpu":
        options = ["--threads", 4]
        path = train_on(device, programs, data, tmp_path / device, *options, steps=1400, batch=16)
        policies = [Policy(path, device="cuda"), Policy(path, device="cpu")]
        for policy in policies:
            for text, sign in TASKS.items():
                assert final_miss(policy, text, sign, lambda at: {"front_image": picture(at)}) < 20
        for solver, steps in ("schedule", 1), ("midpoint", 3), ("euler", 5):
            ours, exact = (
                Policy(path, device=where, solver=solver, steps=steps).predict(obs, AWAY)
                for where in ("cuda", "cpu")
            )
            assert 0 < np.abs((ours - exact) / load_file(path)["action.scale"]).max() < 2e-3


@needs_a_gpu
def test_a_run_resumes_on_the_other_device_and_exactly_on_its_own(programs, tmp_path):
    data = write_tasks(tmp_path, 20, camera=True, frames=16)

    def stop_early(device, out):
        options = ["--device", device, "--text-model", "none", "--vision-model", "none"]
        options += ["--steps", "2500", "--batch", "8"]
        command = [programs / "tops", "train", *data, *options, "--threads", "2", "--out", out]
        log = out / "metrics.jsonl"
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size):
                time.sleep(0.002)
            process.terminate()
            assert "the same command resumes" in process.stderr.read()

    def finish(device, out):
        return train_on(device, programs, data, out, "--threads", 2, steps=2500, batch=8)

    whole = finish("cuda", tmp_path / "whole")
    stop_early("cuda", tmp_path / "same")
    assert finish("cuda", tmp_path / "same").read_bytes() == whole.read_bytes()
    error = tops("predict", whole, *data, program=programs / "tops")["error"]
    for first, second in ("cuda", "cpu"), ("cpu", "cuda"):
        stop_early(first, tmp_path / first)
        moved = finish(second, tmp_path / first)
        assert tops("predict", moved, *data, program=programs / "tops")["error"] < 1.3 * error


@needs_a_gpu
def test_too_little_memory_says_what_to_do(programs):
    options = ["--device", "cuda", "--cameras", 16, "--batch", 65536]
    assert "smaller --batch" in fails("bench", *options, program=programs / "tops")


@needs_a_gpu
def test_a_hidden_gpu_is_an_error_only_when_it_is_asked_for(programs, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    options = ["bench", "--seconds", 0.01, "--calls-only"]
    assert "CUDA_VISIBLE_DEVICES" in fails(*options, "--device", "cuda", program=programs / "tops")
    assert tops(*options, program=programs / "tops")["device"].startswith("cpu")


@needs_no_gpu
def test_without_a_gpu_auto_takes_the_cpu_and_cuda_says_why_not(tmp_path):
    data = write_tasks(tmp_path, 2)
    message = fails("train", *data, "--device", "cuda", "--out", tmp_path / "run")
    assert "NVIDIA driver" in message or "CUDA_VISIBLE_DEVICES" in message
    assert "use the cpu" in message
    assert not (tmp_path / "run").exists()
    path = train(*data, "--device", "auto", "--text-model", "none", out=tmp_path / "run")
    with pytest.raises(Error, match=r"GPU|driver"):
        Policy(path, device="cuda")
