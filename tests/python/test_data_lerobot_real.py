"""Datasets from LeRobot's own writer, and real ones as others published them."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from data_tool import real_data
from lerobot_files import CAMERA, FPS, STATE, TASKS, assert_alike, decode, film
from numpy.testing import assert_array_equal
from reader_tool import about, read

LENGTHS = [11, 23, 7, 16]
TOTAL = sum(LENGTHS)
RNG = np.random.default_rng(0)
NUMBERS = {
    STATE: RNG.normal(size=(TOTAL, 3)).astype("f4"),
    "action": RNG.normal(size=(TOTAL, 2)).astype("f4"),
    "observation.keypoints": RNG.normal(size=(TOTAL, 4, 2)),
    "next.done": RNG.random((TOTAL, 1)) < 0.5,
}
WRIST, DEPTH = "observation.images.wrist", "observation.images.range"


def record(root):
    """Three episodes, and a fourth in a second sitting, which starts new files."""
    from lerobot.datasets import LeRobotDataset

    features = {
        key: {"dtype": values.dtype.name, "shape": values.shape[1:], "names": None}
        for key, values in NUMBERS.items()
    }
    features["action"]["names"] = ["x", "y"]
    camera = {"shape": (64, 80, 3), "names": ["height", "width", "channels"]}
    features[CAMERA], features[WRIST] = camera | {"dtype": "video"}, camera | {"dtype": "image"}
    features[DEPTH] = features[WRIST] | {"shape": (64, 80, 1), "info": {"is_depth_map": True}}
    frames = film(TOTAL)
    columns = NUMBERS | {CAMERA: frames, WRIST: 255 - frames, DEPTH: frames[..., :1].astype("u2")}
    writer = LeRobotDataset.create("local/test", FPS, features, root=root)
    for episode, rows in enumerate(np.split(np.arange(TOTAL), np.cumsum(LENGTHS[:-1]))):
        if episode == 3:
            writer.finalize()
            writer = LeRobotDataset.resume("local/test", root=root)
        for row in rows:
            frame = {key: values[row] for key, values in columns.items()}
            writer.add_frame(frame | {"task": TASKS[episode % 3]})
        writer.save_episode(parallel_encoding=False)
    writer.finalize()


def test_what_lerobot_writes(tmp_path):
    root = tmp_path / "set"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "home")}
    subprocess.run([sys.executable, __file__, root], env=os.environ | offline, check=True)

    description = about(root)
    episodes = [(episode["frames"], episode["task"]) for episode in description["episodes"]]
    assert episodes == list(zip(LENGTHS, [*TASKS, TASKS[0]], strict=True))
    assert description["fields"]["action"]["names"] == ["x", "y"]
    assert description["fields"][DEPTH]["role"] == "other"
    assert [DEPTH in warning for warning in description["warnings"]] == [True]
    for key, values in NUMBERS.items():
        assert_array_equal(read(root, key, range(4)), values.astype("f4"), strict=True)
    assert_array_equal(read(root, WRIST, range(4)), 255 - film(TOTAL))
    first, second = map(decode, sorted(root.glob("videos/*/*/*.mp4")))
    expected = np.concatenate([first[34:], second, first[:34]])
    assert_alike(read(root, CAMERA, [2, 3, 0, 1]), expected)


@pytest.mark.parametrize(
    ("name", "episodes", "frames", "tasks", "cameras", "action", "warnings"),
    [
        ("libero_goal", 500, 63728, 10, 2, "action", 4),
        ("gr1_v20", 5, 2096, 5, 1, "action", 2),
        ("cr5_v21", 5, 530, 1, 1, "action", 0),
        ("fractal_v30", 1, 37, 1, 1, "action", 0),
        ("robomind_v30", 1, 387, 1, 1, "actions.joint_position", 0),
    ],
)
def test_real_datasets(name, episodes, frames, tasks, cameras, action, warnings):
    root = real_data(name)
    description = about(root)
    assert len(description["episodes"]) == episodes
    assert sum(episode["frames"] for episode in description["episodes"]) == frames
    assert len({episode["task"] for episode in description["episodes"]}) == tasks
    assert len(description["warnings"]) == warnings
    assert description["fps"] == json.loads((root / "meta/info.json").read_text())["fps"]

    def keys(role):
        fields = description["fields"].items()
        return [key for key, field in fields if field["role"] == role and not field["problem"]]

    assert (keys("action"), len(keys("camera"))) == ([action], cameras)
    assert keys("state")
    sample = sorted({0, episodes // 2, episodes - 1})
    tables = sorted(root.glob("data/*/*.parquet"))
    for key in action, *keys("state"):
        rows = [pq.read_table(tables[episode])[key].to_pylist() for episode in sample]
        assert_array_equal(read(root, key, sample), np.concatenate(rows).astype("f4"))
    for key in keys("camera"):
        last = max(path for path in root.rglob("*.mp4") if key in path.parts)
        assert_alike(read(root, key, [episodes - 1]), decode(last))


if __name__ == "__main__":
    record(sys.argv[1])
