"""Writes LeRobot datasets with pyarrow and PyAV: v2.x, whose writer is not installed, and
v3.0 as its own writer never would."""

import io
import json
import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

os.environ.setdefault("SVT_LOG", "1")

FPS = 30
CAMERA, STATE = "observation.images.top", "observation.state"
TASKS = ["pick up the cube", "öffne die Schublade 抽屉", "wait"]
TEMPLATES = {
    "v2": {
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/"
        "episode_{episode_index:06d}.mp4",
    },
    "v3": {
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    },
}


def film(count, height=64, width=80):
    """Smooth colours that move, so that no frame is like its neighbours."""
    t, y, x = np.ogrid[:count, :height, :width]
    waves = [x / 9 + t * 0.7, y / 7 - t * 0.45, (x + y) / 13 + t * 0.13]
    return np.stack(np.broadcast_arrays(*(128 + 100 * np.sin(w) for w in waves)), -1).astype("u1")


def write_video(path, frames, codec="libx264", options=None, times=None, container=None, **colour):
    """`times` are in seconds. `colour` may have pix_fmt, colorspace and color_range."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = (options or {}) | ({"preset": "12"} if codec == "libsvtav1" else {})
    times = np.arange(len(frames)) / FPS if times is None else times
    with av.open(str(path), "w", format=container) as file:
        stream = file.add_stream(codec, FPS, options=options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.time_base = tick = Fraction(1, 1000 * FPS)
        for name, value in ({"pix_fmt": "yuv420p", "thread_count": 1} | colour).items():
            setattr(stream.codec_context, name, value)
        packets = []
        for pixels, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format=stream.pix_fmt,
                dst_colorspace="ITU709" if colour.get("colorspace") == 1 else "ITU601",
                src_color_range=2,
                dst_color_range=colour.get("color_range", 1),
            )
            frame.pts, frame.time_base = round(time / tick), tick
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            packet.duration = 1000
            file.mux(packet)


def decode(path):
    with av.open(str(path)) as file:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def assert_alike(frames, expected):
    """As close as two versions of FFmpeg's converter are."""
    assert frames.shape == expected.shape
    for frame, wanted in zip(frames, expected, strict=True):
        assert np.abs(frame.astype("i2") - wanted).max() <= 2


def picture(pixels, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind)
    return buffer.getvalue()


def write_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


def write_table(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)


class Draft:
    """A small clean dataset, which a test alters and then writes."""

    def __init__(self, root, version="v2.1", lengths=(5, 9, 7), camera=False):
        rng = np.random.default_rng(0)
        self.root, self.lengths, self.is_joined = Path(root), lengths, version == "v3.0"
        self.starts = np.cumsum([0, *lengths]).tolist()
        self.size = self.starts[-1]
        episodes = np.repeat(np.arange(len(lengths)), lengths)
        self.tasks = [{"task_index": i, "task": task} for i, task in enumerate(TASKS)]
        self.columns, self.features = {}, {}
        self.info = TEMPLATES[version[:2]] | {
            "codebase_version": version,
            "total_episodes": len(lengths),
            "total_frames": self.size,
            "chunks_size": 2,
            "fps": FPS,
            "features": self.features,
        }
        self.add(STATE, rng.normal(size=(self.size, 3)).astype("f4"))
        self.add("action", rng.normal(size=(self.size, 2)).astype("f4"))
        self.add("frame_index", np.concatenate([np.arange(length) for length in lengths]))
        self.add("episode_index", episodes)
        self.add("task_index", episodes % 2)
        self.episodes = [self.record(i) for i in range(len(lengths))]
        self.frames = film(self.size) if camera else None
        if camera:
            self.features[CAMERA] = {"dtype": "video", "shape": self.frames.shape[1:]}

    def record(self, episode):
        begin, end = self.starts[episode : episode + 2]
        record = {"episode_index": episode, "tasks": [TASKS[episode % 2]], "length": end - begin}
        places = {
            "data/chunk_index": 0,
            "data/file_index": 0,
            "dataset_from_index": begin,
            "dataset_to_index": end,
            f"videos/{CAMERA}/chunk_index": 0,
            f"videos/{CAMERA}/file_index": 0,
            f"videos/{CAMERA}/from_timestamp": begin / FPS,
            f"videos/{CAMERA}/to_timestamp": end / FPS,
        }
        return record | places if self.is_joined else record

    def add(self, key, values):
        shape = values.shape[1:] or [1]
        self.features[key] = {"dtype": values.dtype.name, "shape": shape, "names": None}
        self.columns[key] = values

    def add_pictures(self, key, cells):
        self.features[key] = {"dtype": "image", "shape": [64, 80, 3]}
        kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        self.columns[key] = pa.array(cells, kind)

    def path(self, template, episode):
        chunk = episode // self.info["chunks_size"]
        numbers = {"episode_chunk": chunk, "episode_index": episode, "chunk_index": 0}
        return self.root / self.info[template].format(video_key=CAMERA, file_index=0, **numbers)

    def data(self, episode=0):
        return self.path("data_path", episode)

    def video(self, episode=0):
        return self.path("video_path", episode)

    def rows(self, episode):
        return slice(*self.starts[episode : episode + 2])

    def table(self):
        def arrow(values):
            if not isinstance(values, np.ndarray):
                return values
            array = pa.array(values.ravel())
            for size in values.shape[:0:-1]:
                array = pa.FixedSizeListArray.from_arrays(array, size)
            return array

        return pa.table({key: arrow(values) for key, values in self.columns.items()})

    def write_meta(self):
        meta = self.root / "meta"
        meta.mkdir(parents=True, exist_ok=True)
        (meta / "info.json").write_text(json.dumps(self.info, indent=4))
        if self.is_joined:
            write_table(meta / "tasks.parquet", pa.Table.from_pylist(self.tasks))
            episodes = pa.Table.from_pylist(self.episodes)
            write_table(meta / "episodes/chunk-000/file-000.parquet", episodes)
        else:
            write_lines(meta / "tasks.jsonl", self.tasks)
            write_lines(meta / "episodes.jsonl", self.episodes)
        return self.root

    def write(self, **parquet_options):
        table = self.table()
        files = [slice(None)] if self.is_joined else map(self.rows, range(len(self.lengths)))
        for episode, rows in enumerate(files):
            write_table(self.data(episode), table[rows], **parquet_options)
            if self.frames is not None:
                write_video(self.video(episode), self.frames[rows])
        return self.write_meta()
