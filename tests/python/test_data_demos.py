"""The loader: formats, keys, episodes, tasks, and datasets used together."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from data_tool import LFS_POINTER, Status, assert_refused, assert_same, describe, load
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


@pytest.mark.parametrize(
    ("marker", "name"), [("meta/info.json", "LeRobot"), ("ep_start_end_ids.npy", "CALVIN")]
)
def test_formats_without_a_reader_are_named(tmp_path, marker, name):
    (tmp_path / "meta").mkdir()
    (tmp_path / marker).touch()
    assert_refused([tmp_path], name, status=Status.UNSUPPORTED)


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


def test_cameras_are_listed_and_must_be_declined(write):
    shapes = {"front": (8, 12, 3), "wrist_rgb": (3, 4, 4), "eef_poses": (2, 4, 4), "action": 2}
    path = write(random_episodes([3], shapes))
    assert describe(path)["fields"]["front"] == {
        "role": "camera",
        "shape": [8, 12, 3],
        "problem": None,
    }
    for option in ([], ["--cameras", "front"]):
        phrases = ["state alone", "--cameras none", "front, wrist_rgb"]
        assert_refused([path, *option], *phrases, status=Status.UNSUPPORTED)
    assert_refused([path, "--state", "front"], "is a camera", status=Status.UNSUPPORTED)
    assert load(path, "--cameras", "none").state.spec == "eef_poses"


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
    assert state.names == [f"state[{column}]" for column in columns] + ["gripper[0]"]
    assert_same(state, joined(EPISODES, "state")[:, columns], joined(EPISODES, "gripper"))


def test_the_spec_selects_the_same_keys_again(write):
    keys = ["a,b", "a[0]", " padded ", "back\\slash\\", "ü:1", "none", "x]"]
    path = write(random_episodes([3], dict.fromkeys([*keys, "action"], 2)))
    first = load(path)
    assert sorted(first.state.parts) == sorted(keys)
    assert load(path, "--state", first.state.spec).fingerprint == first.fingerprint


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
