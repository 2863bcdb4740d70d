"""The HDF5 reader, against what h5py writes."""

import fcntl
import json
import shutil

import h5py
import numpy as np
import pytest
from data_tool import LFS_POINTER, Status, assert_refused, assert_same, describe, load, real_data
from reader_tool import roles
from writers import NUMBER_TYPES, joined, random_episodes, random_numbers, write_hdf5

EPISODES = random_episodes([20, 1, 7])


@pytest.fixture
def path(tmp_path):
    return write_hdf5(tmp_path / "a.hdf5", EPISODES)


def replace(path, name, value):
    with h5py.File(path, "r+") as file:
        file.pop(name, None)
        if value is not None:
            file[name] = value


def set_attribute(path, group, name, value):
    with h5py.File(path, "r+") as file:
        file[group].attrs[name] = value


@pytest.mark.parametrize(
    "storage", [{}, {"compression": "gzip", "shuffle": True, "fletcher32": True}]
)
def test_demos_come_in_the_order_of_their_numbers(tmp_path, storage):
    episodes = random_episodes(range(1, 13), {"arm/joints": (2, 3), "gripper": (), "action": 7})
    demos = load(write_hdf5(tmp_path / "no_ending", episodes, fps=20, **storage))
    assert (demos.lengths, demos.fps, demos.tasks) == (list(range(1, 13)), 20, [""])
    assert demos.state.parts == {"arm/joints": [2, 3], "gripper": [1]}
    assert_same(demos.state, joined(episodes, "arm/joints"), joined(episodes, "gripper"))
    assert_same(demos.action, joined(episodes, "action"))


def test_every_number_type(tmp_path):
    episode = {
        f"joint_{i}": random_numbers(dtype, (500, 3), i) for i, dtype in enumerate(NUMBER_TYPES)
    }
    path = write_hdf5(tmp_path / "a.h5", [episode | {"action": np.ones(500)}])
    assert_same(load(path).state, *episode.values())


def test_keys_and_their_second_spelling(tmp_path):
    shapes = {"eef_pos": 3, "actions": 2, "action": 2, "/next_obs/eef_pos": 3, "/states": 9}
    episodes = random_episodes([4], shapes)
    path = write_hdf5(tmp_path / "a.h5", episodes)
    demos = load(path, "--state", "obs/eef_pos,obs/actions,states")
    assert (demos.state.spec, demos.action.spec) == ("eef_pos,obs/actions,states", "actions")
    assert_same(demos.state, *(episodes[0][key] for key in ("eef_pos", "actions", "/states")))
    assert_same(demos.action, episodes[0]["action"])


def test_a_key_in_another_encoding(path):
    with h5py.File(path, "r+") as file:
        for demo in file["data"].values():
            demo["obs"].move("state", b"joint_\xe9")
    assert load(path).state.spec == "joint_%E9"
    assert_same(load(path, "--state", "joint_%E9").state, joined(EPISODES, "state"))


@pytest.mark.parametrize("as_stored", [str, lambda text: np.bytes_(text.encode())])
@pytest.mark.parametrize("instruction", ["öffne sie", '"öffne sie"', ['"öffne', ' sie"']])
def test_string_attributes(path, as_stored, instruction):
    problem = json.dumps({"language_instruction": instruction}, ensure_ascii=False)
    arguments = json.dumps({"env_kwargs": {"horizon": np.inf, "control_freq": 12.5}})
    set_attribute(path, "data", "problem_info", as_stored(problem))
    set_attribute(path, "data", "env_args", as_stored(arguments))
    set_attribute(path, "data/demo_1", "ep_meta", as_stored('{"lang": " its own "}'))
    demos = load(path)
    assert (demos.tasks, demos.task_numbers, demos.fps) == (
        ["öffne sie", "its own"],
        [0, 1, 0],
        12.5,
    )


def test_actions_may_be_named(path):
    unnamed = load(path).action.names
    names = [f"joint {i}" for i in range(len(unnamed))]
    for given, expected in [(names, names), (names[1:], unnamed), ([7, *names[1:]], unnamed)]:
        set_attribute(path, "data", "env_args", json.dumps({"action_names": given}))
        assert load(path).action.names == expected
    other = shutil.copy(path, path.with_name("other.hdf5"))
    for file, given in [(path, names), (other, names[::-1])]:
        set_attribute(file, "data", "env_args", json.dumps({"action_names": given}))
    assert_refused([path.parent], "is number")


def test_a_named_task_has_wordings(path):
    for number, wording in enumerate(["pull it out", "slide it open"]):
        about = json.dumps({"task": "open it", "lang": wording})
        set_attribute(path, f"data/demo_{number}", "ep_meta", about)
    set_attribute(path, "data/demo_2", "ep_meta", '{"task": "shut it"}')
    demos = load(path)
    assert (demos.tasks, demos.task_numbers) == (["open it", "shut it"], [0, 0, 1])
    assert [demos.wordings[i][0] for i in demos.wording_numbers[:2]] == [
        "pull it out",
        "slide it open",
    ]


@pytest.mark.parametrize(("value", "phrase"), [("{cut", "not valid JSON"), (7, "not one string")])
def test_bad_attributes(path, value, phrase):
    set_attribute(path, "data", "env_args", value)
    assert_refused([path], "attribute 'env_args'", phrase)


def test_a_folder_is_one_dataset(tmp_path):
    for name, episode in zip(["t_2.hdf5", "t_9.h5", "t_10.hdf5"], EPISODES, strict=True):
        write_hdf5(tmp_path / name, [episode], task=name, fps=20)
    for stray in ("._t_2.hdf5", ".DS_Store", "README.md"):
        (tmp_path / stray).write_text("stray")
    demos = load(tmp_path)
    assert (demos.tasks, demos.datasets) == (["t_2.hdf5", "t_9.h5", "t_10.hdf5"], [0, 0, 0])
    assert_same(demos.state, joined(EPISODES, "state"))
    assert describe(tmp_path)["episodes"][1] == "t_9.h5:demo_0"
    assert_refused([tmp_path, tmp_path / "t_9.h5"], "twice", status=Status.ARGUMENT)

    write_hdf5(tmp_path / "u.hdf5", EPISODES, task="u", fps=10)
    assert_refused([tmp_path], "u.hdf5", "10 Hz", "20 Hz", "--mix")
    (tmp_path / "u.hdf5").write_bytes(LFS_POINTER)
    assert_refused([tmp_path], "u.hdf5", "Git LFS")


def test_a_user_block_before_the_signature(tmp_path, path):
    with h5py.File(path) as old, h5py.File(tmp_path / "b", "w", userblock_size=2048) as new:
        old.copy("data", new)
    assert load(tmp_path / "b").fingerprint == load(path).fingerprint


def test_the_source_is_neither_locked_nor_changed(path):
    before = (path.read_bytes(), path.stat().st_mtime_ns)
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        load(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    ("name", "value", "phrases"),
    [
        ("demo_0/obs/state", None, ["key 'state', episode 0 (demo_0)", "missing"]),
        ("demo_2/obs", None, ["key 'state', episode 2 (demo_2)", "missing"]),
        ("demo_2/actions", None, ["key 'actions', episode 2 (demo_2)", "missing"]),
        ("demo_2/obs/state", np.ones((8, 5)), ["demo_2", "8 frames", "have 7"]),
        ("demo_2/obs/state", np.ones((7, 6)), ["demo_2", "(6) here", "(5) earlier"]),
        ("demo_0/actions", np.array([]), ["episode 0 (demo_0) is empty", "--episodes"]),
    ],
)
def test_one_bad_demo_is_named_and_can_be_left_out(path, name, value, phrases):
    replace(path, f"data/{name}", value)
    assert_refused([path], *phrases)
    assert_same(load(path, "--episodes", "1:2").state, EPISODES[1]["state"])


def test_a_demo_with_nothing_in_it(path):
    with h5py.File(path, "r+") as file:
        file.create_group("data/demo_3")
    assert_refused([path], "episode 3 (demo_3) is empty")


def test_unreadable_arrays_matter_only_when_chosen(path):
    with h5py.File(path, "r+") as file:
        for demo in file["data"].values():
            frames = len(demo["actions"])
            demo["obs/robot_name"] = [b"panda"] * frames
            demo["obs/robot_count"] = 1
            demo.create_dataset("rewards", data=np.ones(frames), compression="lzf")
            demo.create_dataset("dones", shape=(frames,), dtype="f4")
    assert load(path).state.spec == "state"
    assert_refused([path, "--state", "robot_name"], "text")
    assert_refused([path, "--state", "robot_count"], "single value")
    assert_refused([path, "--state", "dones"], "never written")
    assert_refused([path, "--state", "rewards"], "LZF", "gzip", status=Status.UNSUPPORTED)


def test_a_recording_that_stopped_part_way(path):
    with h5py.File(path, "r+") as file:
        del file["data/demo_0/obs/state"]
        state = file.create_dataset("data/demo_0/obs/state", (20, 5), "f4", chunks=(4, 5))
        state[:9] = 1
    assert_refused([path], "demo_0", "never written")


def test_damaged_files(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", EPISODES, compression="gzip")
    with h5py.File(path) as file:
        start = file["data/demo_2/actions"].id.get_chunk_info(0).byte_offset
    whole = path.read_bytes()
    path.write_bytes(whole[: start + 4] + bytes(20) + whole[start + 24 :])
    assert_refused([path], "key 'actions', episode 2", "damaged")
    path.write_bytes(whole[: len(whole) // 2])
    assert_refused([path], "truncated file")


def test_links_are_followed_only_within_the_file(tmp_path, path):
    other, name = str(write_hdf5(tmp_path / "other.h5", EPISODES)), "data/demo_2/obs/state"
    outside = h5py.ExternalLink(other, name)
    replace(path, name, outside)
    assert_refused([path], "external link", status=Status.UNSUPPORTED)
    replace(path, "kept", outside)
    replace(path, name, h5py.SoftLink("/kept"))
    assert_refused([path], "external link", status=Status.UNSUPPORTED)
    replace(path, "kept", EPISODES[2]["state"])
    assert_same(load(path).state, joined(EPISODES, "state"))
    replace(path, "data/demo_2/obs/loop", h5py.SoftLink("/data/demo_2"))
    assert_refused([path], "demo_2", status=Status.UNSUPPORTED)


@pytest.mark.parametrize("kind", ["virtual", "external"])
def test_values_in_other_files_are_not_read(tmp_path, path, kind):
    name = "data/demo_2/obs/state"
    replace(path, name, None)
    with h5py.File(path, "r+") as file:
        if kind == "virtual":
            layout = h5py.VirtualLayout((7, 5), "f4")
            layout[:] = h5py.VirtualSource(write_hdf5(tmp_path / "b.h5", EPISODES), name, (7, 5))
            file.create_virtual_dataset(name, layout)
        else:
            file.create_dataset(name, data=np.ones((7, 5)), external=str(tmp_path / "raw"))
    assert_refused([path], "other files", status=Status.UNSUPPORTED)


def test_other_layouts_are_named(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", random_episodes([3], {"action": 7, "/states": 9}))
    assert_refused([path], "no observations")
    replace(path, "data/demo_0", None)
    assert_refused([path], "no episodes")
    replace(path, "data", None)
    assert_refused([path], "no group /data")


def test_libero_state_holds_nothing_twice_and_nothing_privileged(tmp_path):
    observations = {
        "ee_states": 6,
        "ee_pos": 3,
        "ee_ori": 3,
        "gripper_states": 2,
        "joint_states": 7,
    }
    others = {"action": 7, "/states": 79, "/robot_states": 9, "/rewards": (), "/dones": ()}
    pictures = {
        "agentview_rgb": (8, 8, 3),
        "eye_in_hand_rgb": (8, 8, 3),
        "agentview_depth": (8, 8, 1),
    }
    path = write_hdf5(tmp_path / "a.h5", random_episodes([3], observations | others | pictures))
    assert {key: role for key, role in roles(path).items() if role != "other"} == {
        "actions": "action",
        "agentview_rgb": "camera",
        "eye_in_hand_rgb": "camera",
        "ee_states": "state",
        "gripper_states": "state",
        "joint_states": "state",
    }
    replace(path, "data/demo_0/obs/ee_states", None)
    assert roles(path)["ee_pos"] == roles(path)["ee_ori"] == "state"


def test_real_raw_robosuite():
    assert_refused([real_data("robosuite_raw.hdf5")], "no observations")
