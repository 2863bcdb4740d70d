"""`tops train` under a real `mpirun`, on this machine alone."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from command import FAST, fails, metrics, reaching, run, tops, write_tasks
from safetensors.numpy import load_file
from test_text_hub import NAME, hub  # noqa: F401
from writers import write_hdf5

MPIRUN = ["mpirun", "-launcher", "fork", "-hosts", "127.0.0.1"]


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    # Over UCX, its default, MPICH 5.0 reads past a buffer as it starts, and ASan stops it.
    monkeypatch.setenv("MPIR_CVAR_CH4_NETMOD", "ofi")
    monkeypatch.setenv("FI_PROVIDER", "tcp")
    monkeypatch.setenv("FI_TCP_IFACE", "lo")


@pytest.fixture
def data(tmp_path):
    return write_hdf5(tmp_path / "a.hdf5", reaching(12))


def ranks(count, *arguments, program="tops", folder="."):
    """A part of mpirun's command line. Parts with ":" between them make one job."""
    return ["-n", count, "-wdir", Path(folder).absolute(), program, "train", *arguments]


def launch(*words):
    return run(*MPIRUN[1:], *words, program=MPIRUN[0], timeout=120)


def succeeds(*words):
    result = launch(*words)
    assert result.returncode == 0, result.stderr
    return result


def only_message(stderr):
    assert "Sanitizer" not in stderr
    (message,) = [line for line in stderr.splitlines() if line.startswith("tops: ")]
    return message


def job_fails(*words, status=1):
    result = launch(*words)
    assert result.returncode == status, result.stderr
    return only_message(result.stderr)


def processes(folder):
    """The living ranks that train into the folder, by rank."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            if words[0] == bytes(FAST) and bytes(folder) in words:
                environment = (process / "environ").read_bytes()
                rank = environment.split(b"PMI_RANK=")[1].split(b"\0")[0]
                found[int(rank)] = int(process.name)
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def under_way(options, folder):
    """Two ranks that have made a checkpoint."""
    words = ranks(2, *options, "--checkpoint-every", 0.01, "--out", folder, program=FAST)
    command = [*MPIRUN, *map(str, words)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        try:
            wait_until((folder / "checkpoint.safetensors").exists)
            yield job
        finally:
            for process in processes(folder).values():
                os.kill(process, signal.SIGKILL)
            job.kill()


def numbers(folder):
    """The weights are taken as one vector, because some have no true gradient, and there AdamW
    magnifies the rounding."""
    policy = load_file(folder / "policy.safetensors")
    weights = [policy[key].ravel() for key in sorted(policy) if key.startswith("network.")]
    return load_file(folder / "bank.safetensors") | {
        "weights": np.concatenate(weights),
        "sources": policy["flow.means"],
        "losses": np.array([line["loss"] for line in metrics(folder) if "loss" in line]),
    }


def assert_same_run(folder, expected, tolerance):
    ours = numbers(folder)
    for key, values in numbers(expected).items():
        assert ours[key].shape == values.shape, key
        assert np.linalg.norm(ours[key] - values) <= tolerance * np.linalg.norm(values), key


@pytest.mark.parametrize(("count", "camera"), [(2, False), (3, False), (2, True), (3, True)])
def test_ranks_train_to_the_weights_of_one_process(tmp_path, count, camera):
    data = write_tasks(tmp_path, 3, camera=camera)
    options = [*data, "--steps", 20, "--batch", 10, "--text-model", "none"]
    result = succeeds(*ranks(count, *options, "--out", tmp_path / "team", "--json", program=FAST))
    alone = tops("train", *options, "--out", tmp_path / "alone", program=FAST)
    assert_same_run(tmp_path / "team", tmp_path / "alone", tolerance=1e-3 if camera else 1e-5)
    assert json.loads(result.stdout)["loss"] == pytest.approx(alone["loss"], rel=1e-4)
    assert result.stderr.count(f"{count} ranks share each batch of 10") == 1
    assert result.stderr.count("continuation") == 1


def test_only_rank_0_needs_the_folder(data, tmp_path):
    """Also where the sanitizers see a whole run, and a resumed one."""
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    options = [data, "--steps", 4, "--batch", 8, "--horizon", 2, "--out", "run"]
    job = [*ranks(1, *options, folder=first), ":", *ranks(1, *options, folder=second)]
    succeeds(*job)
    assert succeeds(*job).stderr.count("already finished") == 1
    assert (first / "run/policy.safetensors").exists()
    assert list(second.iterdir()) == []


def test_a_killed_rank_ends_the_job_and_any_number_of_ranks_resumes(data, tmp_path):
    options = [data, "--steps", 120, "--batch", 8, "--threads", 1]
    succeeds(*ranks(2, *options, "--out", tmp_path / "whole", program=FAST))
    folder = tmp_path / "run"
    with under_way(options, folder) as job:
        # Late enough for the checkpoint to hold a fitted flow, which the other ranks must be sent.
        next(line for line in job.stderr if line.startswith("continuation"))
        os.kill(processes(folder)[1], signal.SIGKILL)
        assert job.wait(30) != 0
        wait_until(lambda: not processes(folder))
    assert not (folder / "policy.safetensors").exists()

    for count in (1, 2, 3):
        copy = shutil.copytree(folder, tmp_path / str(count))
        resumed = succeeds(*ranks(count, *options, "--out", copy, program=FAST))
        assert resumed.stderr.count("Resuming after") == 1
        assert_same_run(copy, tmp_path / "whole", tolerance=0 if count == 2 else 1e-4)


@pytest.mark.parametrize(
    ("target", "how"), [(0, signal.SIGTERM), (1, signal.SIGTERM), ("mpirun", signal.SIGINT)]
)
def test_a_signal_to_anyone_stops_all_at_a_checkpoint(data, tmp_path, target, how):
    folder = tmp_path / "run"
    with under_way([data, "--steps", 100_000, "--batch", 8], folder) as job:
        os.kill(job.pid if target == "mpirun" else processes(folder)[target], how)
        stderr = job.communicate(timeout=30)[1]
    updates = tops("inspect", folder, program=FAST)["updates"]
    assert f"stopped after {updates} updates" in only_message(stderr)
    assert "Abort" not in stderr


def test_minutes_go_by_one_clock(data, tmp_path):
    words = ranks(3, data, "--minutes", 0.08, "--out", tmp_path / "run", "--json", program=FAST)
    result = json.loads(succeeds(*words).stdout)
    ends = {line["stage"]: line["seconds"] for line in metrics(tmp_path / "run")}
    assert list(ends) == ["warm-up", "reversal", "fit", "continuation"]
    assert ends["warm-up"] >= 2.1
    assert result["seconds"] >= 4.3


@pytest.mark.parametrize("bound", [False, True])
def test_ranks_share_the_cores_that_they_may_use(data, tmp_path, bound):
    cores = sorted(os.sched_getaffinity(0))
    options = [FAST, "train", data, "--steps", 2, "--method", "fm", "--out", tmp_path / "run"]
    half = max(len(cores) // 2, 1)
    parts = [cores[:half], cores[-half:]] if bound else [cores, cores]
    first, second = (["-n", 1, "taskset", "-c", ",".join(map(str, p)), *options] for p in parts)
    assert f"with {half} thread" in succeeds(*first, ":", *second).stderr


def test_one_rank_of_a_machine_downloads(tmp_path, hub, monkeypatch):  # noqa: F811
    """The hub's model is no real one, so loading ends after the download."""
    options = [*write_tasks(tmp_path, 2), "--text-model", NAME, "--out", tmp_path / "run"]
    hub.damage = lambda body: time.sleep(0.3) or body  # time for another rank to ask too
    fails("train", *options, program=FAST)
    alone, hub.requests = hub.requests, []
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    job_fails(*ranks(3, *options, program=FAST))
    assert hub.requests == alone != []


def test_an_error_that_all_ranks_meet_is_printed_once(data, tmp_path):
    out = ["--out", tmp_path / "run"]
    assert "did you mean" in job_fails(*ranks(2, data, "--setps", 4, *out), status=2)
    assert "too small for 3 ranks" in job_fails(*ranks(3, data, "--batch", 2, *out), status=2)
    assert "rank 0: " in job_fails(*ranks(2, tmp_path / "absent", *out))
    assert not (tmp_path / "run").exists()
    diverging = ranks(2, data, "--rate", 1000, "--steps", 50, "--batch", 8, *out, program=FAST)
    assert "diverged" in job_fails(*diverging)
    assert "holds a different run" in job_fails(*ranks(2, data, *out))


def test_ranks_that_differ_are_named(data, tmp_path):
    options = ["--steps", 4, "--out", tmp_path / "run"]
    leader = [*ranks(1, data, *options), ":"]
    episodes = reaching(12)
    episodes[7]["action"][3, 1] += 0.01
    for arguments, phrase in [
        ([data, "--seed", 1], "its seed is 0, not 1"),
        ([write_hdf5(tmp_path / "b.hdf5", episodes)], "its data_fingerprint is"),
        ([tmp_path / "absent"], "No such file"),
    ]:
        message = job_fails(*leader, *ranks(2, *arguments, *options))
        assert message.startswith("tops: rank 1: ")
        assert phrase in message
    assert not (tmp_path / "run").exists()


def test_an_error_ends_ranks_that_are_still_at_work(data, tmp_path):
    options = [data, "--steps", 4, "--batch", 8, "--out", tmp_path / "run"]
    job = [*ranks(1, *options), ":", *ranks(2, *options, "--device", "abacus")]
    assert "rank 1: unknown device" in job_fails(*job, status=2)
    (tmp_path / "run/checkpoint.safetensors.partial").mkdir(parents=True)
    assert "rank 0: cannot write" in job_fails(*ranks(2, *options))


@pytest.mark.parametrize("variable", ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_process_that_mpi_leaves_alone_does_not_train(data, tmp_path, variable):
    message = fails("train", data, "--out", tmp_path / "run", env=os.environ | {variable: "2"})
    assert f"{variable} says that 2 processes were started, but MPI sees 1" in message
    assert not (tmp_path / "run").exists()


def test_only_training_in_several_processes_needs_the_module(data, tmp_path):
    program = shutil.copy(FAST, tmp_path)
    shutil.copy(FAST.with_name("libtops-hdf5.so"), tmp_path)
    options = [data, "--steps", 2, "--method", "fm", "--out", tmp_path / "run"]
    as_a_rank = {"program": program, "env": os.environ | {"PMI_SIZE": "2"}}
    assert "needs tops built with MPI" in fails("train", *options, **as_a_rank)
    assert not (tmp_path / "run").exists()

    assert run("inspect", data, **as_a_rank).returncode == 0
    for variables in [{"SLURM_NTASKS": "4"}, {"SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "1"}]:
        assert run("train", *options, program=program, env=os.environ | variables).returncode == 0
