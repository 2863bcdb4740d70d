"""The loader: formats, keys, episodes, tasks, and datasets used together."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from data_tool import LFS_POINTER, Status, assert_refused, assert_same, load, real_data
from test_data_calvin import FIRST_STEP, annotations, write_play
from writers import joined, random_episodes, write_hdf5, write_zarr

EPISODES = random_episodes([6, 3, 4], {"state": 14, "gripper": (), "action": 2})


@pytest.fixture
def write(tmp_path):
    def write(episodes=EPISODES, **about):
        return write_hdf5(tmp_path / f"{len(list(tmp_path.iterdir()))}.h5", episodes, **about)

    return write


def scaled(key, factor):
    return [episode | {key: episode[key] * factor} for episode in EPISODES]


def test_paths_that_are_no_dataset(tmp_path):
    file = tmp_path / "a"
    assert_refused([], "no dataset", status=Status.ARGUMENT)
    assert_refused([file], str(file), "No such file", status=Status.IO)
    assert_refused([tmp_path], "not a dataset")
    for contents, phrase in [(b"", "empty"), (b"x,y", "not a dataset"), (LFS_POINTER, "Git LFS")]:
        file.write_bytes(contents)
        assert_refused([file], phrase)


def test_the_core_runs_without_its_modules(tmp_path, write):
    alone = Path(shutil.copy(shutil.which("dump_demos"), tmp_path))
    libraries = subprocess.run(["ldd", alone], capture_output=True, text=True, check=True).stdout
    assert not [name for name in ("hdf5", "blosc", "zstd", "zip") if f"lib{name}" in libraries]
    result = subprocess.run([alone, "--describe", write()], capture_output=True, text=True)
    assert "needs tops built with hdf5" in result.stderr


def test_default_keys_of_a_simulator_recording(write):
    kept = ["Can_to_robot0_eef_pos", "object", "robot0_eef_pos", "robot0_gripper_qpos"]
    others = ["actions", "keypoint", "/rewards", "/dones", "/states", "/next_obs/object"]
    shapes = dict.fromkeys([*others, *kept, "/actions_abs", "action"], 2)
    demos = load(write(random_episodes([3], shapes)))
    assert (demos.state.spec, demos.action.spec) == (",".join(kept), "actions")


def test_default_keys_of_a_real_arm(tmp_path):
    shapes = dict.fromkeys(["robot0_eef_pos", "robot0_demo_end_pose", "timestamp", "foo"], 1)
    path = write_zarr(tmp_path / "a", random_episodes([3], shapes))
    assert_refused([path], "--action", "robot0_eef_pos, timestamp")
    assert load(path, "--action", "robot0_eef_pos").state.spec == "robot0_eef_pos"


def test_keys_that_cannot_be_guessed(tmp_path):
    shapes = {"foo": 2, "action_abs": 2, "action_rel": 2}
    path = write_zarr(tmp_path / "a", random_episodes([3], shapes))
    assert_refused([path], "--state", "foo")
    assert_refused([path, "--state", "foo"], "--action", "action_abs, action_rel")


def filmed(cameras, others=("object", "eef_pos", "action")):
    """One episode, with cameras of these heights and widths."""
    (episode,) = random_episodes([3], dict.fromkeys(others, 2))
    return [episode | {key: np.zeros((3, *size, 3), np.uint8) for key, size in cameras.items()}]


def test_cameras_take_the_place_of_object_state(write):
    path = write(filmed({"front": (8, 12), "wrist": (9, 9)}))
    demos = load(path)
    assert (demos.cameras, demos.state.spec) == ({"front": [8, 12], "wrist": [9, 9]}, "eef_pos")
    assert load(path, "--cameras", "obs/wrist, front").camera_spec == "wrist,front"
    assert load(path, "--state", "none").state.values.shape == (3, 0)
    blind = load(path, "--cameras", "none")
    assert (blind.camera_spec, blind.cameras, blind.state.spec) == ("none", {}, "eef_pos,object")
    assert load(write(filmed({"front": (8, 8)}, ["object", "action"]))).state.spec == "none"


@pytest.mark.parametrize(
    ("options", "status", "phrase"),
    [
        ("--state front", Status.DATA, "choose it with --cameras"),
        ("--cameras object", Status.DATA, "not a camera. Its cameras: front"),
        ("--cameras frnt", Status.DATA, "did you mean 'front'"),
        ("--cameras front[0]", Status.ARGUMENT, "no columns"),
        ("--cameras front,obs/front", Status.ARGUMENT, "'front' twice"),
        ("--cameras none --state none", Status.ARGUMENT, "sense nothing"),
        ("--action none", Status.ARGUMENT, "--action"),
        ("--side 513", Status.ARGUMENT, "512"),
    ],
)
def test_bad_choices_of_cameras(write, options, status, phrase):
    assert_refused([write(filmed({"front": (8, 8)})), *options.split()], phrase, status=status)


def test_an_unreadable_camera_is_not_dropped_unasked(write):
    path = write(filmed({"front": (8, 8), "side": (8, 8193)}))
    assert_refused([path], "camera 'side'", "8192", "--cameras front")
    assert_refused([path, "--cameras", "side"], "key 'side'", "8192")
    assert load(path, "--cameras", "front").warnings == []
    assert_refused([write(filmed({"side": (8, 8193)}))], "--cameras none")


def test_a_camera_without_files_is_left_out_unless_it_is_the_last(tmp_path):
    path = shutil.copytree(real_data("gr1_v20"), tmp_path / "a")
    demos = load(path)
    assert demos.camera_spec == "observation.images.ego_view"
    assert sum("egoview" in warning for warning in demos.warnings) == 1
    shutil.rmtree(path / "videos")
    assert_refused([path], "no files", "--cameras none")
    assert load(path, "--cameras", "none").cameras == {}


def test_cameras_beyond_the_limits(write):
    many = write(filmed({f"cam{index}": (8, 8) for index in range(17)}))
    assert_refused([many], "17 cameras", "16", "--cameras", status=Status.UNSUPPORTED)
    assert len(load(many, "--cameras", ",".join(f"cam{i}" for i in range(16))).cameras) == 16


def test_datasets_must_agree_on_cameras(write):
    first = write(filmed({"front": (8, 12), "wrist": (8, 8)}))
    assert_refused([first, write(filmed({"front": (8, 12)}))], "'front,wrist'", "--cameras")
    other = write(filmed({"front": (16, 24), "wrist": (8, 12)}))
    assert_refused([first, other, "--mix"], "'wrist' is 8 by 8", "aspect ratio")
    assert load(first, other, "--cameras", "front").cameras == {"front": [8, 12]}


@pytest.mark.parametrize(
    ("typed", "canonical", "columns"),
    [
        ("state[0:6,12:14]", "state[0:6,12:14]", [0, 1, 2, 3, 4, 5, 12, 13]),
        (" state [ :2 , 2, 12 : ] ", "state[0:3,12:14]", [0, 1, 2, 12, 13]),
        ("obs/state[9,3:4]", "state[9,3]", [9, 3]),
    ],
)
def test_columns(write, typed, canonical, columns):
    state = load(write(), "--state", f"{typed},gripper").state
    assert state.spec == f"{canonical},gripper"
    assert state.parts == {"state": [len(columns)], "gripper": [1]}
    assert state.columns == {"state": columns}
    assert state.names == [f"state[{column}]" for column in columns] + ["gripper[0]"]
    assert_same(state, joined(EPISODES, "state")[:, columns], joined(EPISODES, "gripper"))


def test_the_spec_selects_the_same_keys_again(write):
    keys = ["a,b", "a[0]", " padded ", "back\\slash\\", "ü:1", "none", "x]"]
    path = write(random_episodes([3], dict.fromkeys([*keys, "action"], 2)))
    first = load(path)
    assert sorted(first.state.parts) == sorted(keys)
    assert load(path, "--state", first.state.spec).fingerprint == first.fingerprint
    assert load(path, "--state", "\\none").state.spec == "\\none"


@pytest.mark.parametrize(
    ("option", "value", "status", "phrase"),
    [
        ("--state", "stat", Status.DATA, "'state'?). Its keys: actions, gripper, state"),
        ("--state", "state[14]", Status.DATA, "14 columns, so no column 14"),
        ("--action", "actions[2:]", Status.DATA, "2 columns, so no column 2"),
        ("--state", "state[0:4,3]", Status.ARGUMENT, "column 3 is chosen twice"),
        ("--state", "state[0],obs/state[1]", Status.ARGUMENT, "'state' twice"),
        ("--state", "state[3:1]", Status.ARGUMENT, "--state 'state[3:1]'"),
        ("--episodes", "1:4", Status.DATA, "has 3 episodes"),
        ("--episodes", "3:", Status.DATA, "has 3 episodes"),
        ("--episodes", "2", Status.ARGUMENT, "A:B"),
        ("--action-shift", "3", Status.DATA, "episode 1 (demo_1) is empty after --action-shift"),
        ("--action-shift", "-1", Status.ARGUMENT, "--action-shift"),
        ("--holdout", "1", Status.ARGUMENT, "--holdout"),
        ("--fps", "nan", Status.ARGUMENT, "--fps"),
        ("--task", "caf\udce9", Status.ARGUMENT, "UTF-8"),
        ("--task", "  ", Status.ARGUMENT, "only spaces"),
        pytest.param("--task", "x" * 8193, Status.ARGUMENT, "8192", id="long task"),
        ("--rename", "open", Status.ARGUMENT, "OLD=NEW"),
        ("--rename", "open=", Status.ARGUMENT, "no new text"),
        ("--rename", "opne=shut", Status.DATA, "did you mean 'open'"),
    ],
)
def test_bad_options(write, option, value, status, phrase):
    assert_refused([write(task="open"), option, value], phrase, status=status)


def test_a_state_beyond_the_limit(write):
    path = write(random_episodes([2], {"state": 16385, "action": 1}))
    assert_refused([path], "16385", "16384", status=Status.UNSUPPORTED)
    assert load(path, "--state", "state[1:]").state.values.shape == (2, 16384)


@pytest.mark.parametrize(("text", "chosen"), [("1:2", [1]), (":2", [0, 1]), (" 1 : ", [1, 2])])
@pytest.mark.parametrize("shift", [0, 2])
def test_episodes_and_action_shift(tmp_path, text, chosen, shift):
    path = write_zarr(tmp_path / "a", EPISODES, chunk_frames=4)
    demos = load(path, "--state", "state", "--episodes", text, "--action-shift", shift)
    states = [EPISODES[i]["state"][: -shift or None] for i in chosen]
    assert demos.lengths == [len(state) for state in states]
    assert demos.starts == np.cumsum([0, *demos.lengths[:-1]]).tolist()
    assert_same(demos.state, np.vstack(states))
    assert_same(demos.action, np.vstack([EPISODES[i]["action"][shift:] for i in chosen]))


def test_an_empty_episode_in_a_replay_buffer(tmp_path):
    path = write_zarr(tmp_path / "a", random_episodes([0, 5]))
    assert_refused([path], "episode 0", "empty", "--episodes")
    assert load(path, "--episodes", "1:").lengths == [5]


@pytest.mark.parametrize("writer", [write_zarr, write_hdf5])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e39, "float32")])
def test_non_finite_values_are_located(tmp_path, writer, value, word):
    episodes = scaled("state", np.float64(1))
    episodes[2]["state"][3, 9] = value
    path = writer(tmp_path / "a", episodes)
    phrases = [str(path), "key 'state', episode 2", "frame 3, column 9", word]
    assert_refused([path, "--state", "state[5:]", "--episodes", "1:"], *phrases)
    load(path, "--state", "state[:9]")


def test_tasks_are_numbered_renamed_and_merged(write):
    path = write(episode_tasks=["x=1", "b", "c"])
    demos = load(path, "--rename", "x=1=c", "--rename", "b=x=2")
    assert (demos.tasks, demos.task_numbers) == (["c", "x=2"], [0, 1, 0])
    assert load(path, "--rename", "b=c", "--rename", "c=b").tasks == ["x=1", "c", "b"]
    assert load(path, "--rename", "c=d", "--episodes", "1:2").tasks == ["b"]
    assert load(path, "--task", "all").tasks == ["all"]
    assert_refused([path, "--rename", "b=c", "--rename", "b=d"], "twice", status=Status.ARGUMENT)
    assert_refused([write(task="x" * 8193)], "demo_0", "8192")


def test_renamed_tasks_keep_their_old_texts_as_wordings(write):
    path = write(episode_tasks="abc")
    demos = load(path, "--rename", "a=x", "--rename", "c=b")
    assert demos.wordings == [["x", 0], ["b", 1], ["a", 0], ["c", 1]]
    assert demos.wording_numbers == [2, 1, 3]
    swapped = load(path, "--rename", "a=b", "--rename", "b=a")
    assert (swapped.wordings, swapped.wording_numbers) == (
        [["b", 0], ["a", 1], ["c", 2]],
        [0, 1, 2],
    )
    assert load(path, "--task", "x").wordings == [["x", 0]]
    assert load(write(), "--rename", "=x").wordings == [["x", 0]]
    merged = load(path, "--rename", "a=c", "--rename", "b=c")
    assert merged.fingerprint != load(path, "--task", "c").fingerprint


def test_labels_are_tasks_and_their_texts_are_wordings(tmp_path):
    texts = ["pull it", "push it", "tug it", "move it", "move it", "pull it"]
    labels = ["open", "shut", "open", "open", "shut", "open"]
    path = write_play(tmp_path / "play")
    ranges = [(FIRST_STEP + index, FIRST_STEP + index + 2) for index in range(6)]
    np.save(path / "lang_annotations/auto_lang_ann.npy", annotations(ranges, texts, labels))
    demos = load(path)
    assert (demos.tasks, demos.task_numbers) == (["open", "shut"], [0, 1, 0, 0, 1, 0])
    assert demos.wordings[2:] == [["pull it", 0], ["push it", 1], ["tug it", 0]]
    assert demos.wording_numbers == [2, 3, 4, 0, 1, 2]
    assert "'move it'" in demos.warnings[-1]
    merged = load(path, "--rename", "shut=open")
    assert {text for text, _ in merged.wordings} == {*texts, *labels}
    assert load(path, "--task", "x").wordings == [["x", 0]]


def test_tasks_of_several_datasets(write):
    named, bare, other = write(episode_tasks="aba"), write(), write()
    assert load(bare, other).tasks == [""]
    assert_refused([named, bare], str(bare), "--task")
    assert load(named, bare, "--task", "one").tasks == ["one"]
    demos = load(named, bare, "--task", "", "--task", "c")
    assert (demos.tasks, demos.task_numbers) == (["a", "b", "c"], [0, 1, 0, 2, 2, 2])
    assert_refused([named, bare, other, "--task=a", "--task=b"], "2 times", status=Status.ARGUMENT)


def test_datasets_are_joined_in_order(write):
    more = random_episodes([1, 8], {"state": 14, "gripper": (), "action": 2}, seed=1)
    demos = load(write(), write(more, fps=30))
    assert (demos.datasets, demos.starts, demos.fps) == ([0, 0, 0, 1, 1], [0, 6, 9, 13, 14], 30)
    assert_same(demos.action, joined(EPISODES + more, "action"))


def test_datasets_must_agree_on_keys_and_shapes(write):
    first = write()
    fewer = write(random_episodes([5], {"state": 14, "action": 2}))
    wider = write(random_episodes([5], {"state": 14, "gripper": (), "action": 3}))
    assert_refused([first, fewer, "--mix"], "'gripper,state'", "'state'", "--state")
    assert_refused([first, wider, "--mix"], "key 'actions'", "(2)", "(3)")
    load(first, fewer, wider, "--state", "state", "--action", "actions[:2]")


def test_the_same_dataset_twice(tmp_path, write):
    path = write()
    (tmp_path / "link").symlink_to(path)
    assert_refused([path, tmp_path / "link"], "twice", status=Status.ARGUMENT)


def test_rates_must_agree_unless_mixed(write):
    paths = [write(fps=30), write(), write(fps=10)]
    assert_refused(paths, "10 Hz", "30 Hz", "--mix")
    assert load(*paths, "--mix").fps == 30
    assert load(*paths, "--mix", "--fps", 15).fps == 15
    assert load(paths[0], write(fps=29.97)).fps == 30


@pytest.mark.parametrize("key", ["state", "gripper", "action"])
def test_units_must_agree_unless_mixed(write, key):
    paths = [write(), write(scaled(key, 3)), write(scaled(key, 0))]
    load(*paths)
    paths.append(write(scaled(key, 10)))
    assert_refused(paths, f"key '{key}", str(paths[0]), str(paths[3]), "--mix")
    load(*paths, "--mix")


def test_the_fingerprint_follows_the_contents_and_not_the_path(write):
    path = write(episode_tasks="aab")
    assert load(path).fingerprint == load(write(episode_tasks="aab")).fingerprint
    cut_elsewhere = [
        {key: joined(EPISODES, key)[rows] for key in EPISODES[0]}
        for rows in (slice(5), slice(5, 9), slice(9, None))
    ]
    variants = [
        [path],
        [path, "--fps", 5],
        [path, "--rename", "a=c"],
        [write(episode_tasks="abb")],
        [write(cut_elsewhere, episode_tasks="aab")],
        [write(scaled("state", 2), episode_tasks="aab")],
        [write(scaled("action", 2), episode_tasks="aab")],
    ]
    assert len({load(*arguments).fingerprint for arguments in variants}) == len(variants)


def test_thousands_of_episodes_and_tasks(write):
    episodes = random_episodes([2] * 5000)
    demos = load(write(episodes, episode_tasks=[f"task {i % 1200}" for i in range(5000)]))
    assert demos.task_numbers == [i % 1200 for i in range(5000)]
    assert_same(demos.state, joined(episodes, "state"))
