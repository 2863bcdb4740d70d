"""The cache: its pixels, when it is rebuilt, and what it survives."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from data_tool import (
    FAILURE_BASE,
    Status,
    assert_refused,
    assert_same,
    load,
    load_pixels,
    read_demos,
)
from PIL import Image
from writers import joined, random_episodes, write_hdf5, write_zarr

SIDE = 8


def filmed(lengths, seed=0, **cameras):
    """Episodes whose frames are, by default, of the cache's own size, so that they stay exact."""
    rng = np.random.default_rng(seed)
    episodes = random_episodes(lengths, {"state": 3, "object": 2, "action": 2}, seed)
    for episode, length in zip(episodes, lengths, strict=True):
        for key, size in (cameras or {"front": (SIDE, SIDE), "wrist": (SIDE, SIDE)}).items():
            episode[key] = rng.integers(0, 256, (length, *size, 3), np.uint8)
    return episodes


EPISODES = filmed([6, 3, 9, 4])


@pytest.fixture(autouse=True)
def caches(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPS_CACHE", str(tmp_path / "caches"))
    return tmp_path / "caches"


@pytest.fixture
def source(tmp_path):
    return write_hdf5(tmp_path / "a.h5", EPISODES, fps=20, episode_tasks="abab")


def files(folder):
    """Each file of a cache, with what would change if it were written again."""
    stats = {path: path.stat() for path in Path(folder).rglob("*") if path.is_file()}
    return {p.name: (s.st_ino, s.st_mtime_ns) for p, s in stats.items() if p.name != "lock"}


def assert_frames(pixels, episodes):
    for key, frames in pixels.items():
        np.testing.assert_array_equal(frames, joined(episodes, key))


def start(tmp_path, *arguments, program="dump_demos", **settings):
    command = [program, tmp_path / "out", "--side", SIDE, *arguments]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(list(map(str, command)), **pipes, **settings)


def paused(tmp_path, *arguments):
    process = start(tmp_path, *arguments)
    assert process.stderr.readline() == b"paused\n"
    return process


@pytest.mark.parametrize("writer", [write_zarr, write_hdf5])
@pytest.mark.parametrize("threads", [1, 3])
def test_frames_are_resized_as_pillow_does(tmp_path, writer, threads):
    episodes = filmed([1, 7, 2, 5] * 13, front=(20, 36), wrist=(9, 9))
    demos, pixels = load_pixels(12, writer(tmp_path / "a", episodes), "--threads", threads)
    assert demos.cameras == {"front": [20, 36], "wrist": [9, 9]}
    assert_same(demos.state, joined(episodes, "state"))
    for key, frames in pixels.items():
        stored = map(Image.fromarray, joined(episodes, key))
        expected = [image.resize((12, 12), Image.Resampling.BILINEAR) for image in stored]
        assert np.abs(frames.astype(int) - np.array(expected)).max() <= 1


def test_other_options_need_no_new_decode(source):
    first = load(source, "--side", SIDE, "--episodes", "1:2")
    before = files(*first.caches)
    options = ["--state", "object", "--episodes", "2:", "--cameras", "wrist", "--action-shift", 1]
    demos, pixels = load_pixels(SIDE, source, *options)
    np.testing.assert_array_equal(
        pixels["wrist"], np.vstack([e["wrist"][:-1] for e in EPISODES[2:]])
    )
    assert_same(demos.state, np.vstack([e["object"][:-1] for e in EPISODES[2:]]))
    demos, pixels = load_pixels(SIDE, source, "--holdout", 0.5)
    assert_frames(pixels, EPISODES[:2])
    assert files(*demos.caches) == before
    assert load(source, "--side", SIDE + 1).caches != first.caches


def test_another_camera_or_a_large_key_is_added(tmp_path):
    episodes = [e | {"depth": np.tile(e["state"], 2000)} for e in EPISODES]
    source = write_hdf5(tmp_path / "a.h5", episodes)
    (cache,) = load(source, "--side", SIDE, "--cameras", "wrist").caches
    before = files(cache)
    del before["tops-cache.json"]
    assert (load(cache).camera_spec, "'front'" in load(cache).warnings[0]) == ("wrist", True)
    assert_refused([cache, "--cameras", "front"], "not chosen when this cache was made")
    assert_refused([cache, "--state", "depth[:2]"], "not chosen when this cache was made")
    demos, pixels = load_pixels(SIDE, source, "--state", "depth[:2]")
    assert list(pixels) == ["front", "wrist"]
    assert_frames(pixels, EPISODES)
    assert_same(demos.state, joined(EPISODES, "state")[:, :2])
    assert before.items() < files(cache).items()


def test_no_cache_without_cameras_or_after_another_error(source, caches):
    assert load(source, "--side", SIDE, "--cameras", "none").caches == []
    assert load(source).caches == []
    assert_refused([source, "--side", SIDE, "--rename", "c=d"], "no task 'c'")
    assert not caches.exists()


def test_the_core_alone_starts_again_or_takes_a_copy(tmp_path, source):
    demos = load(source, "--side", SIDE)
    copy = shutil.copytree(*demos.caches, tmp_path / "copy")
    alone = shutil.copy(shutil.which("dump_demos"), tmp_path)
    for path in (source, copy):
        process = start(tmp_path, path, "--pixels", program=alone)
        frames = joined(EPISODES, "front").tobytes() + joined(EPISODES, "wrist").tobytes()
        assert process.communicate() == (frames, b"")
        again = read_demos(tmp_path / "out")
        assert (again.fingerprint, again.tasks, again.fps) == (demos.fingerprint, ["a", "b"], 20)
    assert load(copy, "--cameras", "none").fingerprint == load(source, "--cameras=none").fingerprint
    assert_refused([copy, "--side", 16], "8 pixels", "needs 16")


def test_a_change_that_keeps_the_size_and_the_date_is_noticed(source):
    old = load(source, "--side", SIDE)
    old_files, about = files(*old.caches), source.stat()
    with h5py.File(source, "r+") as file:
        file["data/demo_3/obs/wrist"][-1, 0, 0, 0] ^= 1
    os.utime(source, ns=(about.st_atime_ns, about.st_mtime_ns))
    new, pixels = load_pixels(SIDE, source)
    assert pixels["wrist"][-1, 0, 0, 0] == EPISODES[3]["wrist"][-1, 0, 0, 0] ^ 1
    assert (new.caches, new.fingerprint == old.fingerprint) == (old.caches, False)
    assert files(*new.caches).keys() & old_files.keys() == {"tops-cache.json"}


def test_what_counts_as_a_change_of_a_folder(tmp_path):
    source = write_zarr(tmp_path / "a", EPISODES)
    (cache,) = load(source, "--side", SIDE).caches
    before = files(cache)
    for name in (".git/index", "run/metrics.jsonl"):
        (source / name).parent.mkdir()
        (source / name).touch()
    (tmp_path / "link").symlink_to(source)
    assert files(*load(tmp_path / "link", "--side", SIDE).caches) == before
    (source / "data/wrist/.zarray").touch()
    assert files(*load(source, "--side", SIDE).caches) != before


def test_a_bad_episode_or_camera_blocks_only_those_who_ask(source, caches):
    with h5py.File(source, "r+") as file:
        del file["data/demo_2/obs/wrist"], file["data/demo_1/obs/object"]
    phrases = [str(source), "key 'wrist', episode 2 (demo_2)"]
    assert_refused([source, "--side", SIDE], *phrases)
    assert files(caches) == {}
    assert_frames(load_pixels(SIDE, source, "--cameras", "front")[1], EPISODES)
    assert_frames(load_pixels(SIDE, source, "--episodes", ":2")[1], EPISODES[:2])
    assert_frames(load_pixels(SIDE, source, "--episodes", "3:")[1], EPISODES[3:])
    assert_refused([source, "--side", SIDE], *phrases)
    (cache,) = caches.iterdir()
    assert_refused([cache, "--state", "object"], "key 'object', episode 1 (demo_1)")


def test_an_interruption_or_a_full_disk_leaves_nothing(tmp_path, source, caches):
    assert_refused([source, "--side", SIDE, "--stop-at", 5], status=Status.INTERRUPTED)
    assert files(caches) == {}

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    process = start(tmp_path, source, preexec_fn=limit_files)
    assert b"--cache" in process.communicate()[1]
    assert (process.returncode, files(caches)) == (FAILURE_BASE + Status.IO, {})


def test_free_space_is_checked_first(tmp_path, caches):
    frames = shutil.disk_usage(tmp_path).free // (16 * 3 * 512 * 512) * 2
    source = write_hdf5(tmp_path / "a.h5", random_episodes([frames], {"state": 1, "action": 1}))
    with h5py.File(source, "r+") as file:
        file["data/demo_0/obs/cam0"] = np.zeros((frames, 8, 8, 3), np.uint8)
        for index in range(1, 16):
            file[f"data/demo_0/obs/cam{index}"] = file["data/demo_0/obs/cam0"]
    assert_refused([source, "--side", 512, "--stop-at", 0], "GB free", "--cache", status=Status.IO)
    assert files(caches) == {}


def test_a_killed_maker_leaves_nothing_readable(tmp_path, source, caches):
    with paused(tmp_path, source, "--pause-at", 10, "--threads", 1) as process:
        process.kill()
    (cache,) = caches.iterdir()
    assert_refused([cache], "not a dataset")
    assert_frames(load_pixels(SIDE, source, "--cameras", "front")[1], EPISODES)
    assert not list(cache.glob("*.partial"))


def test_a_second_maker_waits_and_decodes_nothing(tmp_path, source):
    first = paused(tmp_path, source, "--pause-at", 10, "--threads", 1)
    assert_refused([source, "--side", SIDE, "--stop-at", 0], status=Status.INTERRUPTED)
    (tmp_path / "second").mkdir()
    second = paused(tmp_path / "second", source, "--pause-at", 0, "--stop-at", 1, "--pixels")
    assert first.communicate() == (b"", b"")
    assert second.communicate()[0].startswith(joined(EPISODES, "front").tobytes())
    assert (first.returncode, second.returncode) == (0, 0)


def test_a_rebuild_does_not_disturb_a_reader(tmp_path, source):
    reader = paused(tmp_path, source, "--pause-loaded", "--pixels", "--cameras", "front")
    others = filmed([2, 2], seed=1)
    assert_frames(load_pixels(SIDE, write_hdf5(source, others))[1], others)
    assert reader.communicate() == (joined(EPISODES, "front").tobytes(), b"")


def test_damaged_files_are_refused_or_made_again(source):
    cache = Path(*load(source, "--side", SIDE).caches)
    action, front, *_ = sorted(cache.glob("*.bin"))
    os.truncate(front, 100)
    assert_refused([cache], front.name, "has 100 bytes", "Copy the cache again")
    assert_frames(load_pixels(SIDE, source)[1], EPISODES)
    action.write_bytes(b"\1\2\3\4" + action.read_bytes()[4:])
    assert_refused([cache], "key 'actions', episode 0", f"{cache} is damaged")
    (cache / "tops-cache.json").write_text('{"version": 2}')
    assert_refused([cache], "version 2", status=Status.UNSUPPORTED)
    assert_frames(load_pixels(SIDE, source)[1], EPISODES)


def test_no_value_in_the_manifest_does_harm(tmp_path, source):
    cache = Path(*load(source, "--side", SIDE).caches)
    manifest = json.loads((cache / "tops-cache.json").read_text())
    holders = [manifest, *manifest["fields"][:2], manifest["episodes"][0]]
    values = [None, -1, 2**62, "../x", [2**31, 2**31, 3], [], {"0": 1}]
    rng = np.random.default_rng(0)
    for holder, key in [(each, name) for each in holders for name in each]:
        kept = holder[key]
        for index in rng.choice(len(values), 3, replace=False):
            holder[key] = values[index]
            (cache / "tops-cache.json").write_text(json.dumps(manifest))
            process = start(tmp_path, cache, "--pixels")
            message = process.communicate()[1]
            assert process.returncode == 0 or process.returncode > FAILURE_BASE, message
        holder[key] = kept


def test_where_caches_go(tmp_path, monkeypatch):
    source = write_zarr(tmp_path / "a b.zarr", EPISODES)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))

    def parent(*options):
        cache = Path(*load(source, "--side", SIDE, *options).caches)
        assert cache.stat().st_mode & 0o777 == 0o700
        return str(cache.parent.relative_to(tmp_path))

    assert parent("--cache", tmp_path / "given/deep") == "given/deep"
    for variable, folder in [("TOPS_CACHE", "caches"), ("XDG_CACHE_HOME", "xdg/tops")]:
        assert parent() == folder
        monkeypatch.delenv(variable)
    assert parent() == "home/.cache/tops"
    monkeypatch.delenv("HOME")
    assert_refused([source, "--side", SIDE], "--cache", status=Status.IO)
    inside = [source, "--side", SIDE, "--cache", source / "new/cache"]
    assert_refused(inside, "inside the dataset", status=Status.ARGUMENT)
    assert not (source / "new").exists()


def test_several_datasets_and_trimming_keep_pixels_with_their_rows(tmp_path, source):
    (still,) = filmed([90], seed=2)
    for key in ("state", "action"):
        still[key] = np.outer(np.maximum(np.arange(90) - 40, 0), still[key][0]).astype("f") / 25
    other = write_hdf5(tmp_path / "b.h5", [still], task="c")
    load(source, "--side", SIDE)
    demos, pixels = load_pixels(SIDE, source, other, "--action-shift", 2)
    skipped = demos.skipped[-1]
    assert (len(demos.caches), 30 < skipped < 40) == (2, True)
    rows = [{k: v[:-2] for k, v in e.items()} for e in EPISODES]
    rows.append({key: values[skipped:-2] for key, values in still.items()})
    assert_frames(pixels, rows)
    assert_same(demos.state, joined(rows, "state"))
    np.testing.assert_array_equal(
        demos.action.values[demos.starts[-1] :], still["action"][skipped + 2 :]
    )
