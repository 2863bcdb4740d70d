"""ALOHA episodes, against what h5py and OpenCV write and read."""

import cv2
import h5py
import numpy as np
import pytest
from data_tool import LFS_POINTER, load_pixels
from reader_tool import about, assert_fails, read, roles
from test_data_hdf5 import replace
from writers import joined, random_episodes, smooth_frames, write_aloha, write_hdf5

CAMERA = "observations/images/cam_high"


def episodes_of(lengths, **shapes):
    episodes = random_episodes(lengths, {"qpos": 14, "action": 14} | shapes)
    for index, episode in enumerate(episodes):
        episode["cam_high"] = smooth_frames(lengths[index], seed=index)
    return episodes


EPISODES = episodes_of([4, 1, 6])


@pytest.fixture
def folder(tmp_path):
    return write_aloha(tmp_path, EPISODES, pictures="padded")


def test_a_folder_is_one_dataset_in_the_order_of_its_numbers(tmp_path):
    episodes = episodes_of(range(1, 13))
    write_aloha(tmp_path, episodes)
    (tmp_path / "episode_0_video.mp4").write_text("stray")
    found = about(tmp_path)
    assert found["episodes"] == [
        {"name": f"episode_{i}.hdf5", "task": "", "label": None, "frames": i + 1} for i in range(12)
    ]
    assert (found["format"], found["fps"], found["warnings"]) == ("hdf5", 0, [])
    for key in ("qpos", "action", "cam_high"):
        np.testing.assert_array_equal(read(tmp_path, key, range(12)), joined(episodes, key))
    assert about(tmp_path / "episode_10.hdf5")["episodes"] == found["episodes"][10:11]


@pytest.mark.parametrize("pictures", [None, "padded"])
def test_roles(tmp_path, pictures):
    shapes = {"qvel": 14, "effort": 14, "base_action": 2, "env_state": 7, "cam_high_depth": (8, 8)}
    write_aloha(tmp_path, episodes_of([3], **shapes), pictures=pictures)
    assert roles(tmp_path) == {
        "action": "action",
        "base_action": "action",
        "cam_high": "camera",
        "cam_high_depth": "other",
        "effort": "other",
        "env_state": "object",
        "qpos": "state",
        "qvel": "other",
    }
    [warning] = about(tmp_path)["warnings"]
    assert "--action action,base_action" in warning


def test_keys_stay_distinct(folder):
    replace(folder / "episode_0.hdf5", "observations/cam_high", np.ones(4))
    replace(folder / "episode_0.hdf5", "observations/action", np.ones(4))
    keys = ["action", "cam_high", "observations/action", "observations/cam_high", "qpos"]
    assert list(roles(folder)) == keys
    assert roles(folder)["cam_high"] == "camera"


@pytest.mark.parametrize("pictures", ["padded", "strings", "sequences"])
def test_jpeg_frames_come_out_as_from_alohas_own_loader(tmp_path, pictures):
    write_aloha(tmp_path, EPISODES, pictures=pictures)
    expected = []
    for index in range(3):
        with h5py.File(tmp_path / f"episode_{index}.hdf5") as file:
            expected += [cv2.imdecode(np.frombuffer(row, np.uint8), 1) for row in file[CAMERA]]
    frames = read(tmp_path, "cam_high", range(3), threads=3).astype(int)
    np.testing.assert_allclose(frames, expected, atol=4)
    np.testing.assert_allclose(frames, joined(EPISODES, "cam_high"), atol=8)


@pytest.mark.parametrize(("start", "phrase"), [(0, "not a PNG"), (650, "cut short")])
def test_a_damaged_picture_is_named(folder, start, phrase):
    with h5py.File(folder / "episode_2.hdf5", "r+") as file:
        file[CAMERA][3, start:] = 0
    assert_fails(folder, "frame 3", phrase, key="cam_high", episodes=[2])


def test_a_camera_that_cannot_be_read_is_still_a_camera(folder):
    for stored, phrase in [(np.zeros((4, 900), "u1"), "episode_0.hdf5"), (["a.jpg"] * 4, "text")]:
        replace(folder / "episode_0.hdf5", CAMERA, stored)
        camera = about(folder)["fields"]["cam_high"]
        assert camera["role"] == "camera"
        assert phrase in camera["problem"]


@pytest.mark.parametrize(
    ("frames", "pictures", "phrase"),
    [
        (smooth_frames(5), "padded", "5 frames, but the actions have 6"),
        (smooth_frames(6, 32), "padded", "(32, 24, 3), but the first has (16, 24, 3)"),
        (smooth_frames(6), None, "compressed earlier, but not here"),
    ],
)
def test_an_episode_unlike_the_rest(tmp_path, folder, frames, pictures, phrase):
    odd = write_aloha(tmp_path / "odd", [EPISODES[2] | {"cam_high": frames}], pictures=pictures)
    (odd / "episode_0.hdf5").replace(folder / "episode_2.hdf5")
    assert_fails(folder, phrase, key="cam_high", episodes=[2])


def test_a_camera_that_one_episode_lacks(folder):
    replace(folder / "episode_0.hdf5", CAMERA, None)
    assert_fails(folder, CAMERA, "missing", key="cam_high", episodes=[0])
    assert len(read(folder, "cam_high", [1, 2])) == 7


def test_a_bad_file_is_named(folder):
    path = folder / "episode_1.hdf5"
    path.write_bytes(path.read_bytes()[:-100])
    assert_fails(folder, "episode_1.hdf5", "truncated")
    path.write_bytes(LFS_POINTER)
    assert_fails(folder, "episode_1.hdf5", "Git LFS")
    write_hdf5(path, random_episodes([3]))
    assert_fails(folder, "episode_1.hdf5", "robomimic-style, unlike the files before")


def test_training_needs_no_options(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPS_CACHE", str(tmp_path / "cache"))
    episodes = episodes_of([4, 5], qvel=14, effort=14, base_action=2)
    demos, _ = load_pixels(16, write_aloha(tmp_path / "data", episodes, pictures="padded"))
    assert (demos.state.spec, demos.action.spec) == ("qpos", "action")
    assert (demos.cameras, demos.tasks) == ({"cam_high": [16, 24]}, [""])
