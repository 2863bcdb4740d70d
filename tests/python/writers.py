"""Small datasets for tests, written by the real writers.

An episode is a dict from key to an array whose first axis is time.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np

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
    import zarr  # here, since GPU machines have the rest of these packages but rarely this one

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


def random_frames(frames: int, height: int = 16, width: int = 24, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, 256, (frames, height, width, 3), np.uint8)


def smooth_frames(frames: int, height: int = 16, width: int = 24, seed: int = 0) -> np.ndarray:
    """Gentle gradients of a different colour in each frame, which survive JPEG."""
    colours = np.random.default_rng(seed).integers(0, 200, (frames, 1, 1, 3))
    slope = np.linspace(0, 20, height)[:, None, None] + np.linspace(0, 30, width)[:, None]
    return (colours + slope).astype(np.uint8)


def write_aloha(folder: Path, episodes: Sequence[Episode], *, pictures: str | None = None) -> Path:
    """A file for each episode. Keys that start with "cam" go under observations/images.

    With `pictures`, frames go through OpenCV's JPEG encoder as they do in ALOHA's recorders, and
    are stored as "padded" rows, as "strings" of one length, or as "sequences" of their own lengths.
    """
    folder.mkdir(exist_ok=True)
    for index, episode in enumerate(episodes):
        with h5py.File(folder / f"episode_{index}.hdf5", "w") as file:
            file.attrs.update(sim=False, compress=pictures is not None)
            lengths = []
            for key, values in episode.items():
                if not key.startswith("cam"):
                    file[key if "action" in key else f"observations/{key}"] = values
                    continue
                name = f"observations/images/{key}"
                if pictures is None or "depth" in key:
                    file.create_dataset(name, data=values, chunks=(1, *values.shape[1:]))
                    continue
                encoded = [cv2.imencode(".jpg", frame)[1] for frame in values]
                lengths.append([len(picture) for picture in encoded])
                file[name] = store_pictures(encoded, pictures)
            if lengths:
                file["compress_len"] = np.float32(lengths)
    return folder


def store_pictures(encoded: Sequence[np.ndarray], way: str) -> np.ndarray:
    strings = np.array([picture.tobytes() for picture in encoded])
    if way != "sequences":
        return strings if way == "strings" else strings.view(np.uint8).reshape(len(encoded), -1)
    sequences = np.empty(len(encoded), h5py.vlen_dtype(np.uint8))
    for index, picture in enumerate(encoded):
        sequences[index] = picture
    return sequences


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
