"""The CALVIN reader, against what NumPy and pickle write."""

import collections
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from data_tool import LFS_POINTER, load_pixels
from reader_tool import about, assert_fails, read, roles, run_reader
from writers import NUMBER_TYPES, random_episodes, random_frames, random_numbers

ANNOTATIONS = "lang_annotations/auto_lang_ann.npy"
FIRST_STEP = 65530  # the steps cross from pickle's two-byte integers to its four-byte ones
RANGES = [(65536, 65541), (65530, 65530), (65533, 65538)]
WORDINGS = ["öffne die Schublade", "灯をつけて 💡", "pull the drawer"]
LABELS = ["open_drawer", "turn_on_lightbulb", "open_drawer"]
EXPECTED = [
    {"name": f"steps {start} to {end}", "task": task, "label": label, "frames": end - start + 1}
    for (start, end), task, label in zip(RANGES, WORDINGS, LABELS, strict=True)
]
SHAPES = {"actions": 7, "rel_actions": 7, "robot_obs": 15, "scene_obs": 24}
SHAPES |= {"depth_static": (10, 10), "depth_tactile": (10, 8, 2), "rgb_tactile": (10, 8, 6)}
PLAY = {key: values.astype("f8") for key, values in random_episodes([12], SHAPES)[0].items()}
PLAY |= {"rgb_static": random_frames(12, 10, 10), "rgb_gripper": random_frames(12, 8, 8, seed=1)}


def annotations(ranges=None, wordings=WORDINGS, labels=LABELS, **more):
    ranges = [tuple(np.int64(pair)) for pair in RANGES] if ranges is None else ranges
    language = {"ann": wordings, "task": labels, "emb": np.full((3, 1, 24), 0.1, "f4")}
    return {"language": language, "info": {"episodes": [], "indx": ranges}, **more}


def write_play(folder, play=PLAY, first=FIRST_STEP, digits=7, save=np.savez_compressed):
    (folder / "lang_annotations").mkdir(parents=True, exist_ok=True)
    steps = len(next(iter(play.values())))
    for step in range(steps):
        arrays = {key: values[step] for key, values in play.items()}
        save(folder / f"episode_{first + step:0{digits}}.npz", **arrays)
    np.save(folder / "ep_start_end_ids.npy", [[first, first + steps - 1]])
    np.save(folder / ANNOTATIONS, annotations())
    return folder


def save_pickle(folder, pickled):
    with (folder / ANNOTATIONS).open("wb") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(pickled)


def annotated(key, play=PLAY):
    return np.concatenate([play[key][a - FIRST_STEP : b - FIRST_STEP + 1] for a, b in RANGES])


@pytest.fixture
def folder(tmp_path):
    return write_play(tmp_path)


@pytest.mark.parametrize(("digits", "save"), [(7, np.savez_compressed), (6, np.savez)])
def test_each_annotation_is_an_episode(tmp_path, digits, save):
    found = about(write_play(tmp_path, digits=digits, save=save))
    assert (found["format"], found["fps"], found["warnings"]) == ("calvin", 30, [])
    assert found["episodes"] == EXPECTED
    assert found["fields"]["robot_obs"]["names"][6] == "gripper_width"
    for key in PLAY:
        np.testing.assert_array_equal(read(tmp_path, key, range(3), threads=2), annotated(key))


def test_roles(folder):
    assert {key: role for key, role in roles(folder).items() if role != "other"} == {
        "rel_actions": "action",
        "rgb_gripper": "camera",
        "rgb_static": "camera",
        "robot_obs": "state",
        "scene_obs": "object",
    }


@pytest.mark.parametrize("digits", [6, 7])
def test_steps_on_both_sides_of_a_million(tmp_path, digits):
    write_play(tmp_path, first=999994, digits=digits)
    ranges = [(1000001, 1000002), (999994, 999995), (999999, 1000000)]
    np.save(tmp_path / ANNOTATIONS, annotations(ranges))
    expected = PLAY["actions"][[7, 8, 0, 1, 5, 6]]
    np.testing.assert_array_equal(read(tmp_path, "actions", range(3)), expected)


def test_a_download_reads_its_training_split_and_says_so(tmp_path):
    write_play(tmp_path / "training")
    write_play(tmp_path / "validation", {key: -values for key, values in PLAY.items()})
    [warning] = about(tmp_path)["warnings"]
    assert "only training/ is read" in warning
    np.testing.assert_array_equal(read(tmp_path, "actions", range(3)), annotated("actions"))
    validation = read(tmp_path / "validation", "actions", range(3))
    np.testing.assert_array_equal(validation, -annotated("actions"))


def test_every_number_type_and_order(tmp_path):
    play = {f"k{i}": random_numbers(kind, (12, 2, 3), i) for i, kind in enumerate(NUMBER_TYPES)}
    play["scalar"] = PLAY["actions"][:, 0]
    play["rgb_static"] = PLAY["rgb_static"]
    play["rgb_gripper"] = PLAY["rgb_gripper"] / 255

    def save(path, **arrays):
        np.savez(path, **{key: np.array(values, order="F") for key, values in arrays.items()})

    write_play(tmp_path, play, save=save)
    for key in play:
        expected = annotated(key, play | PLAY).astype("f4")
        np.testing.assert_array_equal(read(tmp_path, key, range(3)).ravel(), expected.ravel())


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("ranges", "as_texts"),
    [
        (RANGES, list),
        ([list(np.int64(pair)) for pair in RANGES], lambda texts: list(np.array(texts))),
        (list(np.int32(RANGES)), tuple),
        (np.array(RANGES), np.array),
        (np.array(RANGES, ">u4", order="F"), lambda texts: np.array(texts, ">U30")),
        (np.float64(RANGES), lambda texts: np.array(texts, object)),
    ],
)
def test_every_way_to_pickle_the_annotations(folder, protocol, ranges, as_texts):
    unused = [None, True, 1.5, -(2**40), 2**70, b"", b"\xff" * 300, np.ones(0), np.ones(2, "c8")]
    unused += [np.ones((2, 3, 4)).transpose(1, 0, 2), [[number] for number in range(1100)], unused]
    value = annotations(ranges, as_texts(WORDINGS), as_texts(LABELS), unused=unused)
    save_pickle(folder, pickle.dumps(np.array(value), protocol))
    assert about(folder)["episodes"] == EXPECTED


def test_the_module_names_of_numpy_1(folder):
    pickled = pickle.dumps(np.array(annotations()), 3)
    assert b"numpy._core." in pickled
    save_pickle(folder, pickled.replace(b"numpy._core.", b"numpy.core."))
    assert about(folder)["episodes"] == EXPECTED


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_runs_no_code(folder, protocol):
    class Touch:
        def __reduce__(self):
            return open, (str(folder / "touched"), "w")

    for value, name in [(Touch(), "io.open"), (collections.Counter(), "collections.Counter")]:
        save_pickle(folder, pickle.dumps(np.array(annotations(extra=value)), protocol))
        assert_fails(folder, ANNOTATIONS, name, "runs no code")
    assert not (folder / "touched").exists()


@pytest.mark.parametrize(
    ("pickled", "phrase"),
    [
        (b"\x80\x04" + b"(" * 65, "nests over 64"),
        (b"\x80\x04" + b"\x80\x04" * 2**22, "instructions"),
        (b"\x80\x05\x96" + b"\xff" * 8, "truncated"),
        (b"\x80\x04]" + b"\x85" * 50000 + b".", "should hold the lists"),
        (pickle.dumps({1, 2}), "more than plain data"),
    ],
    ids=["marks", "steps", "size", "depth", "set"],
)
def test_pickles_past_the_limits(folder, pickled, phrase):
    save_pickle(folder, pickled)
    assert_fails(folder, ANNOTATIONS, phrase)


@pytest.mark.parametrize("protocol", [2, 5])
def test_damage_to_a_pickle_never_crashes(folder, protocol):
    whole = pickle.dumps(np.array(annotations(wordings=np.array(WORDINGS))), protocol)
    starts = [start for _, _, start in pickletools.genops(whole)]
    rng = np.random.default_rng(protocol)
    for _ in range(60):
        at, other = rng.choice(starts, 2)
        save_pickle(folder, whole[:at] + whole[other : other + rng.integers(3)] + whole[at + 1 :])
        result = run_reader(folder, "/dev/null", None, [])
        assert (result.returncode, "Sanitizer" in result.stderr) in [(0, False), (1, False)]
        assert "runtime error" not in result.stderr
    save_pickle(folder, whole[:-1])
    assert_fails(folder, ANNOTATIONS, "truncated")


@pytest.mark.parametrize(
    ("value", "phrase"),
    [
        (annotations(RANGES[:2]), "all of one length"),
        ({"language": {}}, "info.indx"),
        (np.ones(3), "not a dictionary"),
        (annotations([], [], []), "no episodes"),
        (annotations([*RANGES[:2], (9, 8)]), "info.indx[2]: it cannot run from step 9 to 8"),
        (annotations([(-(2**40), 8), *RANGES[1:]]), "from step -1099511627776"),
        (annotations([*RANGES[:2], (1, 2, 3)]), "info.indx[2]: it is not a pair"),
        (annotations(np.array(RANGES) + 0.5), "whole numbers"),
        (annotations(wordings=["a", None, "c"]), "language.ann[1]: it is not text"),
        (annotations(wordings=["a", "b" * 8193, "c"]), "8192 bytes"),
        (annotations(wordings=np.array(["a", "é" * 4097, "c"])), "8192 bytes"),
        (annotations(labels=["a", "b", "\ud800"]), "language.task[2]"),
    ],
)
def test_bad_annotations(folder, value, phrase):
    np.save(folder / ANNOTATIONS, value)
    assert_fails(folder, ANNOTATIONS, phrase)


def test_play_without_annotations_is_refused(tmp_path):
    path = write_play(tmp_path / "training") / ANNOTATIONS
    path.write_bytes(LFS_POINTER)
    assert_fails(tmp_path, f"training/{ANNOTATIONS}", "Git LFS")
    path.unlink()
    path.parent.rmdir()
    assert_fails(tmp_path, f"no training/{ANNOTATIONS}", "unbroken play")


def flip_a_byte(path):
    whole = bytearray(path.read_bytes())
    whole[whole.index(b"rgb_static.npy") + 200] ^= 1
    path.write_bytes(whole)


@pytest.mark.parametrize("step", [65536, 65540])  # the one that keys are taken from, and another
@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (Path.unlink, "missing"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(LFS_POINTER), "Git LFS"),
        (lambda path: path.write_bytes(path.read_bytes()[:-50]), "truncated"),
        (flip_a_byte, "damaged"),
    ],
)
def test_a_bad_step_is_named(folder, step, damage, phrase):
    damage(folder / f"episode_00{step}.npz")
    assert_fails(folder, f"episode_00{step}.npz", phrase, key="rgb_static", episodes=[0])


@pytest.mark.parametrize(
    ("arrays", "phrase"),
    [
        ({"actions": np.ones(7)}, "no rgb_static.npy"),
        ({"rgb_static": np.ones((10, 9, 3), "u1")}, "(10, 9, 3) here, but (10, 10, 3) earlier"),
        ({"rgb_static": np.ones((10, 10, 3))}, "uint8"),
        ({"rgb_static": np.array({})}, "no plain numbers"),
    ],
)
def test_a_step_unlike_the_rest(folder, arrays, phrase):
    np.savez(folder / "episode_0065540.npz", **arrays)
    assert_fails(folder, "episode_0065540.npz", phrase, key="rgb_static", episodes=[0])


def test_an_array_of_objects_matters_only_when_chosen(tmp_path):
    write_play(tmp_path, PLAY | {"info": [{"done": False}] * 12})
    assert roles(tmp_path)["info"] == "other"
    assert_fails(tmp_path, "no plain numbers", key="info", episodes=[0])


def test_training_needs_no_options(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPS_CACHE", str(tmp_path / "cache"))
    demos, pixels = load_pixels(8, write_play(tmp_path / "data"))
    assert (demos.state.spec, demos.action.spec) == ("robot_obs", "rel_actions")
    assert (demos.camera_spec, demos.task_numbers) == ("rgb_gripper,rgb_static", [0, 1, 0])
    np.testing.assert_array_equal(pixels["rgb_gripper"], annotated("rgb_gripper"))
    [cache] = demos.caches
    assert (about(cache)["format"], about(cache)["episodes"]) == ("cache", EXPECTED)
