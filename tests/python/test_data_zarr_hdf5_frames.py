"""Cameras in zarr and in robomimic-style HDF5, against what zarr-python and h5py write."""

import io
import json
from itertools import count

import h5py
import numcodecs
import numpy as np
import pytest
import zarr
from data_tool import real_data
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from imagecodecs.numcodecs import Jpegxl
from PIL import Image
from reader_tool import about, assert_fails, peak_megabytes, read, roles
from test_data_zarr import storage_settings
from writers import random_episodes, random_frames, smooth_frames, write_hdf5, write_zarr

LENGTHS = [20, 1, 43]
EVERY = range(len(LENGTHS))
FRAMES = random_frames(sum(LENGTHS))
SERIAL = count()


def with_camera(frames, lengths=LENGTHS):
    parts = np.split(frames, np.cumsum(lengths)[:-1])
    episodes = random_episodes(lengths)
    return [episode | {"img": part} for episode, part in zip(episodes, parts, strict=True)]


@pytest.fixture(params=[write_zarr, write_hdf5])
def write(request, tmp_path):
    return lambda episodes: request.param(tmp_path / str(next(SERIAL)), episodes)


def assert_frames(path, expected, episodes=EVERY, threads=1):
    np.testing.assert_array_equal(read(path, "img", episodes, threads), expected, strict=True)


@pytest.mark.parametrize(
    "store",
    [
        lambda rgb: rgb,
        lambda rgb: rgb.transpose(0, 3, 1, 2),
        lambda rgb: np.concatenate([rgb, rgb[..., :1]], axis=3),
        lambda rgb: np.concatenate([rgb, rgb[..., :1]], axis=3).transpose(0, 3, 1, 2) / 255,
        lambda rgb: rgb.astype("f4"),
        lambda rgb: rgb.astype("f4") / 255,
        lambda rgb: (rgb / 255).astype("f2"),
        lambda rgb: rgb.astype(">f8"),
        lambda rgb: rgb.astype("i8"),
    ],
)
def test_every_way_to_store_colour_gives_the_same_frames(write, store):
    assert_frames(write(with_camera(store(FRAMES))), FRAMES)


@pytest.mark.parametrize("index", [np.s_[:], np.s_[..., None], np.s_[:, None]])
def test_grey(write, index):
    assert_frames(write(with_camera(FRAMES[..., 0][index])), FRAMES[..., :1].repeat(3, axis=3))


@pytest.mark.parametrize("white", [1, 255])
def test_dark_frames_keep_the_scale_of_the_rest(write, white):
    levels = FRAMES.astype("f4")
    levels[:21] /= 255  # two whole episodes never pass level 1
    path = write(with_camera(levels * (white / 255)))
    assert_frames(path, np.rint(levels[:21]).astype("u1"), [0, 1])
    assert_frames(path, FRAMES[21:], [2])


def test_one_bright_frame_among_zeros_and_ones_settles_the_scale(write):
    frames = random_frames(300) % 2
    frames[2] = FRAMES[0]
    assert_frames(write(with_camera(frames.astype("f4"), [3, 297])), frames[3:], [1])


def test_a_frame_on_another_scale_is_refused(write):
    frames = random_frames(300).astype("f4") / 255
    frames[2] *= 255
    path = write(with_camera(frames, [300]))
    assert_fails(path, "frame 2", "from 0 to 1:", key="img", episodes=[0])


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 1000])
def test_values_that_are_no_pixels(write, value):
    frames = FRAMES.astype("f4")
    frames[25, 3, 4, 1] = value
    assert_fails(write(with_camera(frames)), "frame 4", f"holds {value}", key="img", episodes=[2])


def test_slight_overshoot_is_clipped(write):
    frames = np.where(FRAMES == 0, -0.05, np.where(FRAMES == 255, 1.05, FRAMES / 255))
    assert_frames(write(with_camera(frames)), FRAMES)


def test_only_pictures_of_colour_or_grey_are_cameras(write):
    cameras = {"front": (8, 12, 3), "wrist_rgb": (3, 4, 4), "cam_top": (8, 8)}
    others = {
        "front_depth": (8, 8, 1),
        "camera0_depth": (8, 8),
        "agentview_segmentation_instance": (8, 8, 1),
        "top_seg": (8, 8, 3),
        "flow": (8, 8, 2),
        "image_features": (49, 32),
        "camera_pose": (4, 4),
    }
    found = roles(write(random_episodes([2], cameras | others | {"action": 2})))
    assert [found[key] for key in cameras] == ["camera"] * len(cameras)
    assert [found[key] for key in others] == ["other"] * len(others)


def test_frames_that_are_too_large(write):
    path = write(with_camera(np.ones((1, 8, 8193, 1), "u1"), [1]))
    assert_fails(path, "(8, 8193, 1)", "8192 pixels", key="img", episodes=[0])


def test_threads_read_at_once_and_in_any_order(write):
    path = write(with_camera(FRAMES / 255))
    assert_frames(path, np.concatenate([FRAMES[21:], FRAMES[:21]] * 5), [2, 0, 1] * 5, threads=4)


def test_memory_does_not_grow_with_the_episode(write):
    frames = np.broadcast_to(random_frames(1, 128, 128), (1100, 128, 128, 3))  # 52 MiB
    path = write(with_camera(frames, [100, 1000]))
    assert peak_megabytes(path, "img", 1) < peak_megabytes(path, "img", 0) + 10


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_any_zarr_storage_gives_the_same_frames(tmp_path, data):
    version = data.draw(st.sampled_from([3, 2]))
    frames = FRAMES[:9, :8, :10]
    chosen = data.draw(storage_settings(version, frames.shape))
    path = tmp_path / f"{next(SERIAL)}{data.draw(st.sampled_from(['.zarr', '.zip']))}"
    episodes = with_camera(frames.astype(data.draw(st.sampled_from(["u1", "f4"]))), [4, 2, 3])
    assert_frames(write_zarr(path, episodes, zarr_format=version, arrays={"img": chosen}), frames)


def test_a_missing_zarr_chunk_is_not_read_as_black(tmp_path):
    path = write_zarr(tmp_path / "a", with_camera(FRAMES))
    (path / "data/img/2.0.0.0").unlink()
    assert_fails(path, "chunk data/img/2.0.0.0 is missing", key="img", episodes=[2])
    assert_frames(path, FRAMES[:21], [0, 1])


def test_blank_frames_that_a_shard_leaves_out(tmp_path):
    frames = FRAMES.copy()
    frames[17:20] = 9
    chosen = {"chunks": (1, 16, 24, 3), "shards": (16, 16, 24, 3), "fill_value": 9}
    path = write_zarr(tmp_path / "a", with_camera(frames), zarr_format=3, arrays={"img": chosen})
    assert_frames(path, frames)


def write_pictures(path, frames, kind):
    """A picture for each chunk, under the name that the imagecodecs package gives its codec."""

    class Pictures(numcodecs.abc.Codec):
        codec_id = f"imagecodecs_{kind}"

        def encode(self, chunk):
            file = io.BytesIO()
            Image.fromarray(chunk.squeeze()).save(file, kind, quality=95)
            return file.getvalue()

        def decode(self, data, out=None):
            return np.array(Image.open(io.BytesIO(data)))

    numcodecs.register_codec(Pictures)
    chosen = {"img": {"compressors": Pictures()}}
    return write_zarr(path, with_camera(frames), chunk_frames=1, arrays=chosen)


@pytest.mark.parametrize(("kind", "tolerance"), [("png", 0), ("jpeg", 4)])
def test_zarr_picture_codecs(tmp_path, kind, tolerance):
    path = write_pictures(tmp_path / "a", smooth_frames(64), kind)
    expected = zarr.open_group(path)["data/img"][:].astype(int)
    np.testing.assert_allclose(read(path, "img", EVERY), expected, atol=tolerance)
    chunk = path / "data/img/20.0.0.0"
    chunk.write_bytes(chunk.read_bytes()[:-20])
    assert_fails(path, "chunk data/img/20.0.0.0", key="img", episodes=[1])


def test_zarr_jpeg_xl_as_umi_writes_it(tmp_path):
    numcodecs.register_codec(Jpegxl)
    chosen = {"img": {"compressors": Jpegxl(level=99, numthreads=1)}}
    path = write_zarr(tmp_path / "a", with_camera(smooth_frames(64)), chunk_frames=1, arrays=chosen)
    expected = zarr.open_group(path)["data/img"][:].astype(int)
    np.testing.assert_allclose(read(path, "img", EVERY), expected, atol=1)
    chunk = path / "data/img/20.0.0.0"
    chunk.write_bytes(chunk.read_bytes()[:-20])
    assert_fails(path, "chunk data/img/20.0.0.0", key="img", episodes=[1])


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"compressor": {"id": "imagecodecs_jpeg2k"}}, "'imagecodecs_jpeg2k'"),
        ({"chunks": [2, 16, 24, 3]}, "(1, height, width, 3)"),
    ],
)
def test_zarr_picture_codecs_that_are_not_read(tmp_path, changes, phrase):
    metadata = write_pictures(tmp_path / "a", FRAMES, "png") / "data/img/.zarray"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | changes))
    camera = about(tmp_path / "a")["fields"]["img"]
    assert (camera["role"], camera["shape"]) == ("camera", [16, 24, 3])
    assert phrase in camera["problem"]


@pytest.mark.parametrize("chunks", [True, (1, 16, 24, 3), (7, 5, 9, 1), (100, 16, 24, 3)])
def test_any_hdf5_chunks_give_the_same_frames(tmp_path, chunks):
    path = write_hdf5(tmp_path / "a.h5", random_episodes(LENGTHS))
    with h5py.File(path, "r+") as file:
        for index, episode in enumerate(with_camera(FRAMES)):
            storage = {"chunks": chunks, "maxshape": (None, 16, 24, 3), "compression": "gzip"}
            file.create_dataset(f"data/demo_{index}/obs/img", data=episode["img"], **storage)
    assert_frames(path, FRAMES)


@pytest.mark.parametrize(
    ("frames", "phrase"),
    [
        (FRAMES[:42], "42 frames, but the actions have 43"),
        (FRAMES[:43, :8], "(8, 24, 3) here, but (16, 24, 3) earlier"),
        (FRAMES[:43] / 255, "only some of its frames are uint8"),
    ],
)
def test_an_hdf5_demo_whose_frames_are_unlike_the_rest(tmp_path, frames, phrase):
    episodes = with_camera(FRAMES)
    episodes[2]["img"] = frames
    assert_fails(write_hdf5(tmp_path / "a.h5", episodes), phrase, key="img", episodes=[2])


def test_real_push_t_frames():
    path = real_data("pusht.zarr")
    root = zarr.open_group(path, mode="r")
    bounds = [0, *root["meta/episode_ends"][:]]
    chosen = [205, 0, 97]
    expected = np.concatenate([root["data/img"][bounds[i] : bounds[i + 1]] for i in chosen])
    np.testing.assert_array_equal(read(path, "img", chosen), expected)
