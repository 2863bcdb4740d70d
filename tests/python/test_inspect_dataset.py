"""`tops inspect` as the check-up of a dataset."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from data_tool import load, real_data
from PIL import Image
from writers import random_episodes, write_aloha, write_hdf5


@pytest.fixture(autouse=True)
def caches(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPS_CACHE", str(tmp_path / "caches"))
    return tmp_path / "caches"


def run(*arguments):
    command = ["tops", "inspect", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def inspect(*arguments, status=0):
    result = run("--json", *arguments)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def coloured(lengths):
    """Each frame is of one colour: its episode, its camera and its number."""
    episodes = random_episodes(lengths, {"qpos": 3, "action": 2})
    for index, episode in enumerate(episodes):
        for camera, key in enumerate(["cam_a", "cam_b"]):
            colours = np.uint8([(index, camera, frame) for frame in range(lengths[index])])
            episode[key] = np.tile(colours[:, None, None], (1, 8, 12, 1))
    return episodes


def test_what_is_stored_and_what_would_be_used(tmp_path, caches):
    path = write_hdf5(tmp_path / "a.h5", coloured([5, 6, 7]), episode_tasks="aba", fps=20)
    found = inspect(path, "--episodes", "2:", "--cameras", "cam_b", "--action-shift", 1)
    stored = [found[key] for key in ("format", "episodes", "frames", "tasks", "cameras")]
    assert (*stored, found["action_dim"]) == ("hdf5", 3, 18, ["a", "b"], ["cam_a", "cam_b"], 2)
    used = [found["training"][key] for key in ("episodes", "frames", "tasks", "cameras", "state")]
    assert used == [1, 6, ["a"], ["cam_b"], "qpos"]
    text = run(path).stdout
    for phrase in ("3 episodes, 18 frames, 2 tasks", "20 Hz", "a (2 episodes)", "Nothing looks"):
        assert phrase in text
    assert not caches.exists()


def test_long_lists_are_cut_short_for_people(tmp_path):
    tasks = [f"task {index}" for index in range(100)]
    path = write_hdf5(tmp_path / "a.h5", random_episodes([2] * 100), episode_tasks=tasks)
    text = run(path).stdout
    assert ("88 more" in text, text.count("\n") < 25) == (True, True)
    assert inspect(path)["tasks"] == tasks


def test_a_dataset_that_would_be_refused_is_still_described(tmp_path):
    episodes = coloured([4, 4])
    episodes[1]["qpos"][2, 0] = np.nan
    path = write_hdf5(tmp_path / "a.h5", episodes)
    found = inspect(path, "--sheet", tmp_path / "a.png", status=1)
    assert (found["frames"], found["action_dim"], found["training"]) == (8, 2, None)
    assert "NaN" in found["problems"][0]
    assert (tmp_path / "a.png").exists()
    assert inspect(path, "--action", "nothing", status=1)["action_dim"] is None
    wrong = run(path, "--episodes", "x")
    assert (wrong.returncode, wrong.stdout) == (2, "")


def test_constant_jumping_and_idle_numbers(tmp_path):
    time = np.maximum(np.arange(200.0) - 50, 0) / 50
    wraps, switch, rough = (time + 5) % (2 * np.pi), time > 1, np.cos(time * 100)
    state = np.column_stack([np.sin(time), wraps, np.full(200, 7), switch, rough])
    found = inspect(write_hdf5(tmp_path / "a.h5", [{"state": state, "action": time}]))
    idle, constant, jump = found["notes"]
    assert ("motionless" in idle, found["training"]["idle_frames"]) == (True, 46)
    assert "state[2] = 7" in constant
    assert "state[1] jumps 1 time, by up to 6.26 (episode 0, frame 115)" in jump


def test_every_missing_or_broken_picture_is_named(tmp_path):
    path = write_aloha(tmp_path / "a", coloured([4] * 4), pictures="padded")
    with h5py.File(path / "episode_1.hdf5", "r+") as file:
        file["observations/images/cam_a"][2] = 0
    assert inspect(path)["problems"] == []
    with h5py.File(path / "episode_3.hdf5", "r+") as file:
        del file["observations/images/cam_b"]
    (missing,) = inspect(path, status=1)["problems"]
    assert ("cam_b" in missing, "episode_3" in missing) == (True, True)
    broken, _ = inspect(path, "--check-frames", status=1)["problems"]
    assert ("cam_a" in broken, "episode_1" in broken) == (True, True)
    inspect(path, "--check-frames", "--episodes", ":3", "--cameras", "cam_b")


def test_a_cache_is_checked_against_its_hashes(tmp_path):
    (cache,) = load(write_hdf5(tmp_path / "a.h5", coloured([4, 5])), "--side", 8).caches
    found = inspect(cache, "--check-frames")
    assert (found["format"], found["frames"], found["cameras"]) == ("cache", 9, ["cam_a", "cam_b"])
    with max(Path(cache).glob("*.bin"), key=lambda path: path.stat().st_size).open("r+b") as file:
        file.write(b"\xff")
    assert "is damaged" in inspect(cache, "--check-frames", status=1)["problems"][0]


def test_the_contact_sheet(tmp_path):
    lengths = [3, 15, 1, 8]
    path = write_hdf5(tmp_path / "a.h5", coloured(lengths))
    inspect(path, "--sheet", tmp_path / "a.png", "--episodes", "1:")
    sheet = np.array(Image.open(tmp_path / "a.png"))
    assert sheet.shape == (3 * 260 - 4, 8 * 132 - 4, 3)
    for row, episode in enumerate([1, 2, 3]):
        for camera in (0, 1):
            frames = np.linspace(0, lengths[episode] - 1, 8)
            strip = sheet[260 * row + 128 * camera + 64, 64::132]
            assert strip.tolist() == [[episode, camera, frame] for frame in frames]


def test_a_sheet_replaces_only_a_png(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", coloured([3]))
    before = path.read_bytes()
    assert (run(path, "--sheet", path).returncode, path.read_bytes()) == (2, before)
    blind = run(path, "--sheet", tmp_path / "a.png", "--cameras", "none")
    assert (blind.returncode, "needs a camera" in blind.stderr) == (1, True)


@pytest.mark.parametrize(
    ("name", "episodes", "frames", "cameras"),
    [
        ("pusht.zarr", 206, 25650, 1),
        ("gr1_v20", 5, 2096, 1),
        ("cr5_v21", 5, 530, 1),
        ("fractal_v30", 1, 37, 1),
        ("robomind_v30", 1, 387, 1),
    ],
)
def test_real_datasets(name, episodes, frames, cameras):
    found = inspect(real_data(name))
    assert (found["episodes"], found["frames"], len(found["cameras"])) == (
        episodes,
        frames,
        cameras,
    )


def test_a_real_dataset_that_lost_a_video(tmp_path):
    path = shutil.copytree(real_data("cr5_v21"), tmp_path / "a")
    next(path.glob("videos/*/*/episode_000003.mp4")).unlink()
    result = run(path)
    assert (result.returncode, "episode_000003.mp4" in result.stdout) == (1, True)
