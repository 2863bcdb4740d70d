"""Times LeRobot's loader beside ours, on the same v3.0 dataset and the same cores.

    micromamba create -p PEER -c conda-forge python=3.12 'torchcodec=0.10=cpu*' torchvision pip
    PEER/bin/pip install 'lerobot[dataset]==0.7.1'
    ./run PEER/bin/python bench/loader.py SOURCE COPY --episodes 50

LeRobot gets an environment of its own because torchcodec, its default video back end, does not
load in the project's: the wheels on PyPI need a CUDA build of PyTorch.

SOURCE is a LeRobot v2.x dataset. LeRobot's own writer, with its default encoding, makes COPY from
it, unless COPY is there already. A sample is two frames of each camera and of the state, and a
chunk of 16 actions, drawn at random. Prints samples a second, as JSON.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

os.environ["HF_HUB_OFFLINE"] = "1"  # read when LeRobot is imported
os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder's banner

import av
import numpy as np
import pyarrow.parquet as pq  # type: ignore[import-untyped]
import torch
import torchcodec  # noqa: F401  (without it the comparison is unfair, so fail at once)
from lerobot.datasets import LeRobotDataset  # type: ignore[import-untyped]

NAME = "local/loader-bench"
STATE, ACTION = "observation.state", "action"
HISTORY, HORIZON = 2, 16
BACKENDS = ("torchcodec", "pyav")


def json_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_episodes(source: Path, count: int | None) -> Iterator[dict[str, Any]]:
    """Each episode as columns: its rows, its cameras' frames and its tasks' texts."""
    info = json.loads((source / "meta/info.json").read_text())
    texts = {task["task_index"]: task["task"] for task in json_lines(source / "meta/tasks.jsonl")}
    for episode in json_lines(source / "meta/episodes.jsonl")[:count]:
        index = episode["episode_index"]
        place = {"episode_index": index, "episode_chunk": index // info["chunks_size"]}
        rows = pq.read_table(source / info["data_path"].format(**place)).to_pydict()
        columns: dict[str, Any] = {key: np.array(rows[key], np.float32) for key in (STATE, ACTION)}
        columns["task"] = [texts[task] for task in rows["task_index"]]
        for key, feature in info["features"].items():
            if feature["dtype"] == "video":
                path = source / info["video_path"].format(video_key=key, **place)
                with av.open(str(path)) as video:
                    columns[key] = [f.to_ndarray(format="rgb24") for f in video.decode(video=0)]
        yield columns


def describe(value: np.ndarray[Any, Any]) -> dict[str, Any]:
    if value.ndim == 3:
        return {"dtype": "video", "shape": value.shape, "names": ["height", "width", "channels"]}
    return {"dtype": "float32", "shape": value.shape, "names": None}


def convert(source: Path, copy: Path, count: int | None) -> None:
    first = next(read_episodes(source, 1))
    features = {key: describe(values[0]) for key, values in first.items() if key != "task"}
    fps = round(json.loads((source / "meta/info.json").read_text())["fps"])
    partial = copy.with_name(f"{copy.name}.partial")  # so that half a copy is never timed
    writer = LeRobotDataset.create(NAME, fps, features, root=partial)
    for columns in read_episodes(source, count):
        for values in zip(*columns.values(), strict=True):
            writer.add_frame(dict(zip(columns, values, strict=True)))
        writer.save_episode(parallel_encoding=False)
    writer.finalize()
    partial.rename(copy)


def time_lerobot(copy: Path, backend: str, workers: int, batch: int, seconds: float) -> float:
    info = json.loads((copy / "meta/info.json").read_text())
    cameras = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
    past = [step / info["fps"] for step in range(1 - HISTORY, 1)]
    future = [step / info["fps"] for step in range(HORIZON)]
    dataset = LeRobotDataset(
        NAME,
        root=copy,
        delta_timestamps=dict.fromkeys([STATE, *cameras], past) | {ACTION: future},
        video_backend=backend,
        return_uint8=True,  # as its trainer asks, and quicker than floats
    )
    sampler = torch.utils.data.RandomSampler(dataset, replacement=True, num_samples=10**9)
    batches = iter(
        torch.utils.data.DataLoader(dataset, batch, sampler=sampler, num_workers=workers)
    )
    rounds = max(workers, 1)  # workers finish their batches together, so count whole rounds
    for _ in range(2 * rounds):  # they start, and open their videos
        next(batches)
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds or count % rounds:
        next(batches)
        count += 1
    return count * batch / (time.perf_counter() - start)


def time_tops(copy: Path) -> float:
    command = ["tops", "bench", "--data", str(copy), "--json"]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return float(json.loads(result.stdout)["batch_samples_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--episodes", type=int, help="how many to convert (default: all)")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=8, help="for each of LeRobot's settings")
    options = parser.parse_args()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    torch.set_num_threads(options.cores)
    if not options.copy.exists():
        convert(options.source, options.copy, options.episodes)
    episodes = json.loads((options.copy / "meta/info.json").read_text())["total_episodes"]
    if options.episodes and episodes > options.episodes:
        parser.error(f"{options.copy} has {episodes} episodes: name another folder")

    settings = {}
    for backend in BACKENDS:
        for workers in (0, options.cores, 2 * options.cores):
            name = f"{backend}, {workers} workers"
            setting = (options.copy, backend, workers, options.batch, options.seconds)
            with ProcessPoolExecutor(1) as fresh:  # workers must not inherit open videos
                rate = fresh.submit(time_lerobot, *setting).result()
            settings[name] = rate
            print(f"LeRobot, {name}: {rate:.0f} samples a second", file=sys.stderr)
    ours, theirs = time_tops(options.copy), max(settings.values())
    result = {"episodes": episodes, "tops": ours, "lerobot": theirs, "ratio": ours / theirs}
    print(json.dumps(result | {"lerobot_settings": settings}, indent=2))


if __name__ == "__main__":
    main()
