"""Small datasets for tests, written by the real writers.

An episode is a dict from key to an array whose first axis is time.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import zarr

type Episode = dict[str, np.ndarray]


def random_episodes(
    lengths: Sequence[int], shapes: Mapping[str, int | tuple[int, ...]] | None = None, seed: int = 0
) -> list[Episode]:
    """Gaussian float32 episodes; by default with a `state` of 5 numbers and an `action` of 2."""
    rng = np.random.default_rng(seed)
    shapes = shapes or {"state": 5, "action": 2}
    return [
        {
            key: rng.standard_normal((length, *np.atleast_1d(shape).astype(int)), np.float32)
            for key, shape in shapes.items()
        }
        for length in lengths
    ]


def joined(episodes: Sequence[Episode], key: str) -> np.ndarray:
    """One key over all the episodes, in its own type and byte order."""
    return np.concatenate([episode[key] for episode in episodes], dtype=episodes[0][key].dtype)


def write_zarr(
    path: Path,
    episodes: Sequence[Episode],
    *,
    zarr_format: int = 2,
    chunk_frames: int = 16,
    arrays: Mapping[str, Mapping[str, Any]] | None = None,
) -> Path:
    """A Diffusion Policy replay buffer, zipped if `path` ends in .zip.

    `arrays` maps a key to more arguments for its `create_array`.
    """
    store = zarr.storage.ZipStore(path, mode="w") if path.suffix == ".zip" else path
    root = zarr.create_group(store, zarr_format=zarr_format)
    lengths = [len(next(iter(episode.values()))) for episode in episodes]
    root.create_group("meta").create_array("episode_ends", data=np.cumsum(lengths))
    data = root.create_group("data")
    for key in episodes[0]:
        values = joined(episodes, key)
        settings = {"chunks": (chunk_frames, *values.shape[1:]), **(arrays or {}).get(key, {})}
        data.create_array(key, data=values, **settings)
    root.store.close()
    return path


def write_hdf5(
    path: Path,
    episodes: Sequence[Episode],
    *,
    fps: float | None = None,
    task: str | None = None,
    episode_tasks: Sequence[str] | None = None,
    **settings: Any,
) -> Path:
    """A robomimic file: `action` becomes `actions`, and every other key goes under obs/.

    A key that starts with "/" lies directly in the demo. `task` is stored as LIBERO does,
    `episode_tasks` as RoboCasa does, and `settings` go to `create_dataset`.
    """
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        if fps is not None:
            data.attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": fps}})
        if task is not None:
            data.attrs["problem_info"] = json.dumps({"language_instruction": task})
        for index, episode in enumerate(episodes):
            demo = data.create_group(f"demo_{index}")
            if episode_tasks is not None:
                demo.attrs["ep_meta"] = json.dumps({"lang": episode_tasks[index]})
            for key, values in episode.items():
                name = "actions" if key == "action" else key[1:] if key[0] == "/" else f"obs/{key}"
                demo.create_dataset(name, data=values, **settings)
    return path


NUMBER_TYPES = ["?", "i1", "u1"] + [
    order + name
    for name in ["i2", "i4", "i8", "u2", "u4", "u8", "f2", "f4", "f8"]
    for order in "<>"
]


def random_numbers(dtype: str, shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """Values from the whole range of the type, as far as float32 holds them."""
    rng, kind = np.random.default_rng(seed), np.dtype(dtype)
    if kind.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.endswith("f8"):
        return (rng.standard_normal(shape) * 10.0 ** rng.integers(-44, 37, shape)).astype(kind)
    values = np.frombuffer(rng.bytes(np.prod(shape) * kind.itemsize), kind).reshape(shape).copy()
    values[~np.isfinite(values)] = 1
    return values
