"""Training under a limit on memory. Sanitizers reserve terabytes, so these use the fast `tops`."""

import resource

import pytest
from command import FAST, run
from lerobot_files import Draft

ENOUGH_MIB = 512


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    draft = Draft(tmp_path_factory.mktemp("data"), lengths=(40, 40, 40, 40), camera=True)
    draft.write()
    return draft.root


def train_within(mib, data, folder, *more):
    """Makes its cache too. Returns the process, and the policy if there is one."""

    def limit():
        if mib:
            resource.setrlimit(resource.RLIMIT_DATA, (mib << 20, mib << 20))

    options = ["--steps", 4, "--batch", 8, "--threads", 2, "--text-model", "none", *more]
    options += ["--cache", folder / "cache", "--out", folder / "run"]
    result = run("train", data, *options, program=FAST, preexec_fn=limit, timeout=60)
    policy = folder / "run/policy.safetensors"
    return result, policy.read_bytes() if policy.exists() else None


def test_a_limit_that_suffices_changes_nothing(data, tmp_path):
    _, expected = train_within(None, data, tmp_path / "free")
    result, policy = train_within(ENOUGH_MIB, data, tmp_path / "limited")
    assert result.returncode == 0, result.stderr
    assert policy == expected


def test_openmps_own_settings_reserve_no_more(data, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    monkeypatch.setenv("OMP_STACKSIZE", "1G")
    result, _ = train_within(ENOUGH_MIB, data, tmp_path)
    assert result.returncode == 0, result.stderr


# One task with large chunks is the case in which OpenBLAS would use threads of its own.
@pytest.mark.parametrize("more", [[], ["--task", "reach", "--horizon", 256]])
def test_every_lower_limit_gives_an_error_that_names_it(data, tmp_path, more):
    messages = {}
    for mib in range(16, 2 * ENOUGH_MIB, 16):
        result, _ = train_within(mib, data, tmp_path / str(mib), *more)
        if result.returncode == 0:
            break
        assert result.returncode == 1, result.stderr
        message = messages[mib] = result.stderr.splitlines()[-1]
        assert message.startswith("tops: "), result.stderr
        assert "out of memory" in message
        assert f"the limit is {mib} MiB" in message
    assert result.returncode == 0
    assert "starting takes" in messages[16]

    # A run that was stopped halfway keeps its warm-up.
    stopped = max(mib for mib, message in messages.items() if "for the fit" in message)
    result, policy = train_within(2 * ENOUGH_MIB, data, tmp_path / str(stopped), *more)
    assert "Resuming" in result.stderr
    assert policy
