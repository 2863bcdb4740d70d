"""The zarr reader, against what zarr-python writes."""

import json
import shutil
import zipfile
from itertools import count

import numcodecs
import numpy as np
import pytest
import zarr
from data_tool import LFS_POINTER, Status, assert_refused, assert_same, describe, load, real_data
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from writers import NUMBER_TYPES, joined, random_episodes, random_numbers, write_zarr
from zarr import codecs

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name", "ignore:Numcodecs codecs")

EPISODES = random_episodes([20, 1, 43])
COMPRESSORS = {
    2: [
        None,
        numcodecs.Blosc("zstd", shuffle=numcodecs.Blosc.BITSHUFFLE),
        numcodecs.Blosc("lz4"),
        numcodecs.Zstd(checksum=True),
        numcodecs.GZip(),
        numcodecs.Zlib(),
    ],
    3: [
        None,
        codecs.BloscCodec(cname="blosclz"),
        codecs.ZstdCodec(),
        codecs.GzipCodec(),
        codecs.Crc32cCodec(),
        [codecs.ZstdCodec(), codecs.Crc32cCodec()],
        [codecs.Crc32cCodec(), codecs.GzipCodec(), codecs.BloscCodec()],
        codecs.numcodecs.Zlib(),
    ],
}
SERIAL = count()


def write(tmp_path, episodes=EPISODES, zarr_format=2, name="a.zarr", **state_settings):
    arrays = {"state": state_settings}
    return write_zarr(tmp_path / name, episodes, zarr_format=zarr_format, arrays=arrays)


def assert_reads(path, episodes=EPISODES):
    demos = load(path)
    assert demos.lengths == [len(episode["action"]) for episode in episodes]
    assert_same(demos.state, joined(episodes, "state"))
    assert_same(demos.action, joined(episodes, "action"))
    return demos


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("version", "compressors"), [(v, item) for v, items in COMPRESSORS.items() for item in items]
)
def test_each_compressor_is_read_and_its_truncation_named(tmp_path, version, compressors):
    path = write(tmp_path, zarr_format=version, compressors=compressors)
    assert assert_reads(path).warnings == []
    name = "data/state/1.0" if version == 2 else "data/state/c/1/0"
    (path / name).write_bytes((path / name).read_bytes()[:-5])
    assert_refused([path], f"chunk {name}", "damaged")


@pytest.mark.parametrize("version", [2, 3])
def test_every_number_type(tmp_path, version):
    episode = {
        f"joint_{i}": random_numbers(dtype, (200, 3), i) for i, dtype in enumerate(NUMBER_TYPES)
    }
    episode["joint_99"] = np.full((200, 1), 2**60 + 2**36 + 1)  # rounding twice goes astray here
    arrays = {
        key: {"serializer": codecs.BytesCodec(endian="big")}
        for key, values in episode.items()
        if version == 3 and values.dtype.byteorder == ">"
    }
    stored = episode | {"action": np.ones(200)}
    path = write_zarr(
        tmp_path / "a", [stored], zarr_format=version, chunk_frames=150, arrays=arrays
    )
    assert_same(load(path).state, *episode.values())


@st.composite
def storage_settings(draw, version, shape):
    chunks = tuple(draw(st.integers(max(1, size // 3), size + 2)) for size in shape)
    naming = draw(st.sampled_from(["v2"] if version == 2 else ["default", "v2"]))
    chosen = {
        "chunks": chunks,
        "compressors": draw(st.sampled_from(COMPRESSORS[version])),
        "chunk_key_encoding": {"name": naming, "separator": draw(st.sampled_from("./"))},
    }
    if version == 2:
        return chosen | {"order": draw(st.sampled_from("CF"))}
    order = draw(st.permutations(range(len(shape))))
    chosen["filters"] = [codecs.TransposeCodec(order=order)] * draw(st.integers(0, 2))
    if draw(st.booleans()):
        chosen["shards"] = {
            "shape": tuple(size * draw(st.integers(1, 3)) for size in chunks),
            "index_location": draw(st.sampled_from(["start", "end"])),
        }
    return chosen


@settings(
    max_examples=50,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_any_storage_gives_the_same_numbers(tmp_path, data):
    version = data.draw(st.sampled_from([3, 2]))
    lengths = data.draw(st.lists(st.integers(1, 12), min_size=1, max_size=4))
    frame = tuple(data.draw(st.lists(st.integers(1, 4), max_size=3)))
    chosen = data.draw(storage_settings(version, (sum(lengths), *frame)))
    name = f"{next(SERIAL)}{data.draw(st.sampled_from(['.zarr', '.zip']))}"
    episodes = random_episodes(lengths, {"state": frame, "action": 2})
    demos = assert_reads(write(tmp_path, episodes, version, name, **chosen), episodes)
    assert demos.state.parts == {"state": list(frame or [1])}


@pytest.mark.parametrize("version", [2, 3])
def test_nested_keys_and_stray_files_in_a_folder_and_its_zip(tmp_path, version):
    episodes = random_episodes([9, 9], {"obs/arm/joints": 3, "obs/gripper": (), "action": 2})
    path = write_zarr(tmp_path / "a.zarr", episodes, zarr_format=version)
    for stray in [".DS_Store", "data/.DS_Store", "data/._obs", "data/action/._0.0", "data/x.txt"]:
        (path / stray).write_bytes(b"\0\5\26\7")
    archive = shutil.make_archive(str(path), "zip", tmp_path, "a.zarr")
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("__MACOSX/a.zarr/meta/episode_ends/._0", "\0")
    for source in (path, archive):
        assert list(describe(source)["fields"]) == ["action", "obs/arm/joints", "obs/gripper"]
        state = load(source).state
        assert_same(state, joined(episodes, "obs/arm/joints"), joined(episodes, "obs/gripper"))
    assert load(path).fingerprint == load(archive).fingerprint


def test_a_zip_that_was_appended_to_gives_its_latest_files(tmp_path):
    path = write(tmp_path, EPISODES[:2], name="a.zip")
    with zarr.storage.ZipStore(path, mode="a") as store:
        root = zarr.open_group(store, zarr_format=2)
        root["meta/episode_ends"].append([64])
        for key, values in EPISODES[2].items():
            root[f"data/{key}"].append(values)
    assert_reads(path)


def test_bad_zips(tmp_path):
    path = write(tmp_path, name="a.zip", compressors=None)
    whole = path.read_bytes()
    first_row = EPISODES[0]["state"][0].tobytes()
    path.write_bytes(whole.replace(first_row, bytes(len(first_row))))
    assert_refused([path], "data/state/0.0", "CRC")
    path.write_bytes(whole[:-200])
    assert_refused([path], "truncated")
    np.savez(tmp_path / "other.npz", actions=np.ones(3))
    assert_refused([tmp_path / "other.npz"], "meta/episode_ends")
    for name in ("one", "two"):
        write(tmp_path / "both", name=name)
    assert_refused([shutil.make_archive(str(tmp_path / "b"), "zip", tmp_path / "both")], "several")


@pytest.mark.parametrize(
    ("version", "fill", "chosen"),
    [
        (2, 0, {}),
        (2, None, {}),
        (3, 0.1, {}),
        (3, -2, {"chunks": (16, 1)}),
        (3, 0, {"chunks": (8, 5), "shards": (16, 5)}),
    ],
)
def test_chunks_that_the_writer_left_out_hold_the_fill_value(tmp_path, version, fill, chosen):
    episodes = random_episodes([64])
    episodes[0]["state"][13:43] = fill or 0
    demos = assert_reads(write(tmp_path, episodes, version, fill_value=fill, **chosen), episodes)
    [warning] = demos.warnings
    assert "80 of the 320 numbers of key 'state'" in warning


def test_constant_columns_flags_and_silent_sensors_need_no_chunks(tmp_path):
    episodes = random_episodes([16, 16], {"state": 3, "wrench": 6, "action": 2})
    for index, episode in enumerate(episodes):
        episode["state"][:, 0] = episode["wrench"][:] = 0
        episode["state"][:, 1] = index
    demos = load(write(tmp_path, episodes, chunks=(16, 1)))
    assert_same(demos.state, joined(episodes, "state"), joined(episodes, "wrench"))
    assert len(demos.warnings) == 2


@pytest.mark.parametrize(
    ("version", "chosen", "name"),
    [
        (2, {}, "data/state/0.0"),
        (2, {"chunks": (16, 2)}, "data/state/3.1"),
        (3, {}, "data/action/c/2/0"),
        (3, {"chunks": (4, 5), "shards": (32, 5)}, "data/state/c/1/0"),
    ],
)
def test_a_lost_chunk_is_named(tmp_path, version, chosen, name):
    path = write(tmp_path, zarr_format=version, **chosen)
    (path / name).unlink()
    assert_refused([path], f"chunk {name} is missing")


@pytest.mark.parametrize(
    ("pattern", "phrase"),
    [
        ("data/action/[0-9]*", "all its chunks are missing"),
        ("data/state/.zarray", "key 'state': its metadata"),
        ("meta/episode_ends/0", "meta/episode_ends: the chunk for episode 1 is missing"),
        ("**/.z*", "hidden file"),
    ],
)
def test_incomplete_copies(tmp_path, pattern, phrase):
    path = write(tmp_path)
    for file in list(path.glob(pattern)):
        file.unlink()
    assert_refused([path], phrase)


def test_chunks_that_were_never_downloaded(tmp_path):
    path = write(tmp_path)
    chunk = path / "data/state/0.0"
    chunk.write_bytes(LFS_POINTER)
    assert_refused([path], "data/state/0.0", "Git LFS")
    chunk.unlink()
    chunk.symlink_to(tmp_path / "nowhere")
    assert_refused([path], "data/state/0.0", status=Status.IO)


def test_damaged_shards(tmp_path):
    path = write(tmp_path, zarr_format=3, chunks=(16, 5), shards=(32, 5))
    shard = path / "data/state/c/0/0"
    whole = shard.read_bytes()
    index = whole[-(2 * 16 + 4) :]
    for damaged, phrase in [(whole[:-1], "crc32c"), (whole[:9], "shorter"), (index, "past")]:
        shard.write_bytes(damaged)
        assert_refused([path], "data/state/c/0/0", phrase)


@pytest.mark.parametrize(
    ("version", "values", "chosen", "phrase"),
    [
        (2, np.ones(64), {"compressors": numcodecs.BZ2()}, "'bz2'"),
        (2, np.ones(64), {"filters": [numcodecs.Delta("f8")]}, "'delta'"),
        (3, np.ones(64), {"compressors": codecs.numcodecs.LZMA()}, "'numcodecs.lzma'"),
        (2, np.full(64, "text"), {}, "'<U4'"),
        (3, np.ones(64, np.complex64), {}, "'complex64'"),
        (2, np.ones(()), {}, "single value"),
        (2, np.ones((64, 1, 1, 1, 1, 1)), {}, "6 axes"),
        (3, np.ones(63), {}, "63 rows, but meta/episode_ends ends at 64"),
    ],
)
def test_an_unreadable_array_matters_only_when_chosen(tmp_path, version, values, chosen, phrase):
    path = write(tmp_path, zarr_format=version)
    zarr.open_group(path).create_array("data/extra", data=values, **chosen)
    assert_reads(path)
    assert phrase in describe(path)["fields"]["extra"]["problem"]
    assert_refused([path, "--state", "extra"], "key 'extra'", phrase)


def test_an_unreadable_state_is_not_passed_over(tmp_path):
    episodes = random_episodes([9], {"state": 2, "gripper": 1, "action": 2})
    assert_refused([write(tmp_path, episodes, compressors=numcodecs.BZ2())], "'state'", "'bz2'")


def test_attributes_may_hold_nan(tmp_path):
    attributes = {"low": -np.inf, "mean": np.nan, "note": 'a " and NaN'}
    assert_reads(write(tmp_path, zarr_format=3, attributes=attributes))


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"chunks": [2**40, 5]}, "claims chunks"),
        ({"chunks": [0, 5]}, "chunk shape"),
        ({"chunks": [16]}, "chunk shape"),
        ({"chunks": [1, 5]}, "too long"),
        ({"chunks": [32, 5]}, "320 bytes instead of 640"),
        ({"shape": [64, 2**50]}, "claims 64 frames"),
        ({"shape": [64, -5]}, "shape"),
        ({"order": "Z"}, "order"),
        ({"fill_value": "zero"}, "fill value"),
    ],
)
@pytest.mark.parametrize("compressor", [numcodecs.Blosc(), numcodecs.Zstd(), numcodecs.Zlib()])
def test_metadata_that_does_not_fit_the_data(tmp_path, changes, phrase, compressor):
    path = write(tmp_path, compressors=compressor)
    edit_json(path / "data/state/.zarray", **changes)
    assert_refused([path, "--state", "state"], "key 'state'", phrase)


def test_claims_beyond_memory(tmp_path):
    root = zarr.create_group(tmp_path / "a", zarr_format=2)
    root.create_array("meta/episode_ends", data=np.array([2**31 - 1]))
    for key in ("state", "action"):
        root.create_array(f"data/{key}", shape=(2**31 - 1, 4000), chunks=(1, 4000), dtype="f4")
    assert_refused([tmp_path / "a"], "do not fit in memory", status=Status.MEMORY)
    edit_json(tmp_path / "a/meta/episode_ends/.zarray", shape=[2**30])
    assert_refused([tmp_path / "a"], "claims 1073741824 episodes", status=Status.UNSUPPORTED)


@pytest.mark.parametrize(
    ("ends", "phrase"),
    [
        ([20, 10, 64], "episode 1 starts at row 20 and cannot end at 10"),
        ([20.5, 64], "cannot end at 20.5"),
        ([20, 70], "64 rows, but meta/episode_ends ends at 70"),
        ([[20, 64]], "one number for each episode"),
        ([], "no episodes"),
    ],
)
def test_bad_episode_ends(tmp_path, ends, phrase):
    path = write(tmp_path)
    zarr.open_group(path).create_array("meta/episode_ends", data=np.array(ends), overwrite=True)
    assert_refused([path], phrase)


def test_real_push_t():
    path = real_data("pusht.zarr")
    root = zarr.open_group(path, mode="r")
    demos = load(path, "--cameras", "none")
    assert (demos.state.spec, demos.action.spec, demos.warnings) == ("state", "action", [])
    assert np.cumsum(demos.lengths).tolist() == root["meta/episode_ends"][:].tolist()
    assert_same(demos.state, root["data/state"][:])
    assert_same(demos.action, root["data/action"][:])
