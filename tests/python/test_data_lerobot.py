"""LeRobot's tables and metadata: what is read, what is tolerated and what is refused."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_tool import LFS_POINTER
from lerobot_files import STATE, TASKS, Draft, write_lines, write_table
from numpy.testing import assert_array_equal
from reader_tool import about, assert_fails, read, roles, run_reader

ALL = [0, 1, 2]


@pytest.fixture(params=["v2.1", "v3.0"])
def draft(request, tmp_path):
    return Draft(tmp_path / "data set [1]", request.param)


@pytest.fixture
def v2(tmp_path):
    return Draft(tmp_path, "v2.0")


@pytest.fixture
def v3(tmp_path):
    return Draft(tmp_path, "v3.0")


def tasks(description):
    return [episode["task"] for episode in description["episodes"]]


def warned(root, *phrases):
    """The description of a dataset that has one warning for each phrase."""
    description = about(root)
    assert len(description["warnings"]) == len(phrases), description["warnings"]
    for phrase, warning in zip(phrases, description["warnings"], strict=True):
        assert phrase in warning
    return description


def test_a_clean_dataset_has_no_warnings(draft):
    description = warned(draft.write())
    assert (description["format"], description["fps"]) == ("lerobot", 30)
    assert [episode["frames"] for episode in description["episodes"]] == [5, 9, 7]
    assert tasks(description) == [TASKS[0], TASKS[1], TASKS[0]]


@pytest.mark.parametrize("seed", range(11))
def test_any_type_shape_and_storage_in_any_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    draft = Draft(tmp_path, ["v2.1", "v3.0"][seed % 2], rng.integers(1, 40, 6).tolist())
    kind = np.dtype(["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"][seed])
    shape = [[], [1], [7], [2, 3], [3, 1, 2], [9000]][seed % 6]
    values = rng.uniform(-100 * (kind.kind in "fi"), 100, [draft.size, *shape])
    values = values > 50 if kind.kind == "b" else values.astype(kind)
    draft.add("x", values)
    nested = pa.from_numpy_dtype(kind)
    for size in reversed(shape):
        nested = [pa.list_(nested), pa.large_list(nested), pa.list_(nested, size)][rng.integers(3)]
    draft.columns["x"] = draft.table()["x"].cast(nested)
    compression = ["snappy", "zstd", "none"][seed % 3]
    warned(draft.write(compression=compression, row_group_size=int(rng.integers(1, 60))))
    order = rng.integers(0, 6, 12)
    expected = np.concatenate([values[draft.rows(episode)] for episode in order]).astype("f4")
    assert_array_equal(read(tmp_path, "x", order, threads=2), expected.reshape(-1, *shape or [1]))


def test_the_members_of_a_struct_are_fields(draft):
    state, grip = draft.columns[STATE], np.arange(draft.size) / 4
    members = {"joints": draft.table()[STATE].combine_chunks(), "note": ["a"] * draft.size}
    members["gripper"] = pa.array(grip)
    draft.columns[STATE] = pa.StructArray.from_arrays(members.values(), members)
    warned(draft.write())
    assert_array_equal(read(draft.root, f"{STATE}.joints", ALL), state)
    assert_array_equal(read(draft.root, f"{STATE}.gripper", ALL)[:, 0], grip)


def test_a_null_number_is_nan_and_an_odd_row_is_refused(v2):
    rows = v2.columns[STATE].tolist()
    rows[1][2], rows[6], rows[15] = None, None, [1.0, 2.0]
    v2.columns[STATE] = pa.array(rows, pa.list_(pa.float32()))
    v2.columns["ragged"] = pa.array([[[1.0], [2.0, 3.0]]] * v2.size)
    assert np.argwhere(np.isnan(read(v2.write(), STATE, [0]))).tolist() == [[1, 2]]
    assert_fails(v2.root, "000001.parquet: row 1", "has 0 numbers", key=STATE, episodes=[1])
    assert_fails(v2.root, "000002.parquet: row 1", "has 2 numbers", key=STATE, episodes=[2])
    assert_fails(v2.root, "not a rectangular array", key="ragged", episodes=[0])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["x", "y"], ["x", "y"]),
        ([["x", "y"]], ["x", "y"]),
        ({"motors": ["x", "y"]}, ["x", "y"]),
        ({"x": 0, "y": 1}, ["x", "y"]),
        ({"y": 1, "x": 0}, None),
        (["actions"], None),
        (["x", "y", "z"], None),
    ],
)
def test_names(v2, names, expected):
    v2.features["action"]["names"] = names
    assert about(v2.write())["fields"]["action"]["names"] == expected


def test_roles(v2):
    expected = {
        "observation.environment_state": "object",
        "annotation.human.action.task_description": "other",
        "next.reward": "other",
        "action.command": "action",
    }
    for key in expected:
        v2.add(key, np.ones(v2.size))
    expected |= {STATE: "state", "action": "action", "task_index": "other"}
    assert expected.items() <= roles(v2.write()).items()


def test_the_data_is_followed_where_info_disagrees(draft):
    action = draft.columns["action"]
    draft.features["actions"] = draft.features.pop("action") | {"names": ["x", "y"]}
    draft.columns["action"] = action.astype("f8")
    draft.features[STATE]["shape"] = [8]
    draft.features["observation.effort"] = {"dtype": "float32", "shape": [3]}
    draft.columns["episode_index"] %= 2
    del draft.columns["frame_index"], draft.columns["task_index"]
    draft.info["total_frames"] = 1000
    description = warned(
        draft.write(),
        "total_frames 1000",
        "no frame_index",
        "no task_index",
        "episode_index in the data restarts",
        "as (8), and the data has (3)",
        "declares 'actions', and the data has 'action'",
        "'action' is float64, not float32",
        "declares 'observation.effort'",
    )
    assert tasks(description) == [TASKS[0], TASKS[1], TASKS[0]]
    assert description["fields"]["action"]["names"] == ["x", "y"]
    assert "no such numbers" in description["fields"]["observation.effort"]["problem"]
    assert_array_equal(read(draft.root, "action", ALL), action)


def split_action(draft, parts):
    del draft.columns["action"]
    for i, part in enumerate(parts.split()):
        draft.add(f"action.{part}", np.random.default_rng(i).random((draft.size, 2 - i % 2), "f4"))
    return [f"action.{part}" for part in parts.split()]


@pytest.mark.parametrize(
    "parts",
    [
        "joint_position gripper_position",
        "right_arm right_hand left_arm left_hand waist",
        "ee_pos ee_rot gripper",
        "joint_2 joint_10",
        "shoulder_pan.pos shoulder_lift.pos wrist_roll.pos",
    ],
)
def test_the_parts_of_an_action_are_joined(v2, parts):
    keys = split_action(v2, parts)
    fields = warned(v2.write(), ", ".join(keys))["fields"]
    assert {fields[key]["role"] for key in ["action", *keys]} == {"action"}
    first, second = parts.split()[:2]
    assert fields["action"]["names"][:3] == [f"{first}[0]", f"{first}[1]", second]
    assert_array_equal(read(v2.root, "action", ALL), np.hstack([v2.columns[key] for key in keys]))


@pytest.mark.parametrize(
    "parts",
    [
        "joint_position cartesian_position gripper_position",
        "joint_position joint_velocity",
        "left_joints right_eef",
        "joints joints_delta",
        "ee_quat ee_euler",
        "leader follower",
    ],
)
def test_rival_actions_are_not_joined(v2, parts):
    keys = split_action(v2, parts)
    assert {key for key, role in roles(v2.write()).items() if role == "action"} == set(keys)


def test_a_whole_action_is_kept_beside_its_parts(v2):
    action = v2.columns["action"]
    split_action(v2, "arm gripper")
    v2.add("action", action)
    assert_array_equal(read(v2.write(), "action", ALL), action)


def test_a_change_of_task_starts_an_episode(draft):
    draft.columns["task_index"][8:11] = 2
    description = warned(draft.write(), "the task changes inside episodes")
    assert [(e["name"], e["frames"]) for e in description["episodes"][1:4]] == [
        ("episode_000001[0:3]", 3),
        ("episode_000001[3:6]", 3),
        ("episode_000001[6:9]", 3),
    ]
    assert tasks(description) == [TASKS[i] for i in (0, 1, 2, 1, 0)]
    assert_array_equal(read(draft.root, STATE, range(5)), draft.columns[STATE])


def test_task_index_picks_among_the_listed_texts(draft):
    for episode in draft.episodes:
        episode["tasks"].insert(0, "wait")
    assert tasks(warned(draft.write())) == [TASKS[0], TASKS[1], TASKS[0]]
    del draft.columns["task_index"]
    assert_fails(draft.write(), "episode 0 has no task_index", "several tasks")


def test_a_reworded_task_is_followed_and_a_contradiction_is_refused(draft):
    draft.tasks[0]["task"] = "lift the cube"
    assert tasks(warned(draft.write(), "word tasks differently"))[2] == "lift the cube"
    draft.columns["task_index"][:] = 0
    assert_fails(draft.write(), "episode 1 is 'lift the cube'", TASKS[1], key=STATE, episodes=[1])


def test_no_task_text_anywhere(v2):
    for episode in v2.episodes:
        del episode["tasks"]
    (v2.write() / "meta/tasks.jsonl").unlink()
    assert tasks(about(v2.root)) == [""] * 3


@pytest.mark.parametrize("kind", [pa.large_string(), pa.dictionary(pa.int8(), pa.string())])
def test_tasks_in_the_index_that_pandas_writes(v3, kind):
    table = pa.table({"task_index": [1, 0], "__index_level_0__": pa.array(TASKS[1::-1], kind)})
    write_table(v3.write() / "meta/tasks.parquet", table)
    assert tasks(warned(v3.root)) == [TASKS[0], TASKS[1], TASKS[0]]


def test_metadata_as_an_editor_saves_it(v2):
    v2.info["note"] = float("nan")
    v2.episodes.reverse()
    clean = about(v2.write())
    for path in (v2.root / "meta").iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert about(v2.root) == clean
    assert [episode["frames"] for episode in clean["episodes"]] == [5, 9, 7]


@pytest.mark.parametrize("removed", ALL)
def test_an_episode_taken_off_the_list_shifts_no_other(draft, removed):
    del draft.episodes[removed]
    warned(draft.write(), "total_episodes", "total_frames", "left out")
    expected = np.delete(draft.columns[STATE], draft.rows(removed), axis=0)
    assert_array_equal(read(draft.root, STATE, [0, 1]), expected)


def test_an_empty_episode(tmp_path):
    draft = Draft(tmp_path, lengths=(0, 4))
    assert [episode["frames"] for episode in warned(draft.write())["episodes"]] == [0, 4]
    assert_array_equal(read(tmp_path, STATE, [0, 1]), draft.columns[STATE])
    draft.data(0).write_bytes(draft.data(1).read_bytes())
    assert "it has 4 rows of episode 0" in about(tmp_path)["warnings"][0]


def test_missing_rows_spoil_only_their_episode(draft):
    draft.write()
    table = pq.read_table(draft.data(1))
    write_table(draft.data(1), table.take(np.delete(np.arange(len(table)), 6)))
    assert any("1 of the 3 episodes cannot be read" in w for w in about(draft.root)["warnings"])
    phrases = draft.data(1).name, "8 rows of episode 1", "is 9", "correct the length"
    assert_fails(draft.root, *phrases, key=STATE, episodes=[1])
    assert_array_equal(read(draft.root, STATE, [2]), draft.columns[STATE][draft.rows(2)])


def test_boundaries_that_the_rows_contradict(v3):
    v3.columns["episode_index"][4] = 1
    assert_fails(v3.write(), "episode_index changes at row 4", key=STATE, episodes=[0])
    v3.episodes[1]["length"] = 3
    assert_fails(v3.write(), "file-000.parquet: row 1: its length is 3", "from row 5 to 14")


def test_rows_out_of_order_are_refused_and_gaps_are_reported(draft):
    draft.columns["frame_index"] *= 2
    warned(draft.write(), "frame_index has gaps")
    draft.columns["frame_index"][7] = 0
    assert_fails(draft.write(), "goes back from 2 to 0", "sort", key=STATE, episodes=[1])


def test_a_column_that_one_file_lacks(v2):
    v2.write()
    write_table(v2.data(2), pq.read_table(v2.data(2)).drop_columns(STATE))
    assert_fails(v2.root, "000002.parquet", f"no numbers under '{STATE}'", key=STATE, episodes=[2])


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda path: path.unlink(), "is missing: download"),
        (lambda path: path.write_bytes(b""), "is empty: download"),
        (lambda path: path.write_bytes(LFS_POINTER), "git lfs pull"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "download or copy it again"),
    ],
)
def test_a_bad_data_file(draft, spoil, phrase):
    draft.write()
    spoil(draft.data(0))
    name = str(draft.data(0).relative_to(draft.root))
    assert_fails(draft.root, name, phrase, key=STATE, episodes=[0])


def test_bad_metadata_files(draft):
    for path in sorted(path for path in (draft.write() / "meta").rglob("*") if path.is_file()):
        name, saved = str(path.relative_to(draft.root)), path.read_bytes()
        path.write_bytes(LFS_POINTER)
        assert_fails(draft.root, name, "git lfs pull")
        path.write_bytes(saved[:-10])
        assert_fails(draft.root, name, "truncated" if ".parquet" in name else "not valid JSON")
        path.unlink()
        if "episodes" in name:
            assert_fails(draft.root, "meta/episodes", "is missing")
        path.write_bytes(saved)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"codebase_version": "v1.6"}, "'v1.6', and tops reads v2.0"),
        ({"storage_format": "lance"}, "'lance'"),
        ({"features": []}, "features"),
        ({"data_path": "../{episode_index}.parquet"}, "leads out of the dataset"),
        ({"data_path": "/{episode_index}.parquet"}, "leads out of the dataset"),
        ({"data_path": "data/{episode_index:0999d}"}, "not a template"),
        ({"data_path": "data/{episode"}, "not a template"),
        ({"data_path": "data/all.parquet"}, "not a template"),
        ({"data_path": None}, "not a template"),
    ],
)
def test_bad_info(v2, change, phrase):
    (v2.write() / "meta/info.json").write_text(json.dumps(v2.info | change))
    assert_fails(v2.root, "meta/info.json", phrase)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"episode_index": 0}, "episode_index 0 twice"),
        ({"length": -1}, "line 2: 'length'"),
        ({"length": 10**12}, "line 2: it claims"),
    ],
)
def test_a_bad_list_of_episodes(v2, change, phrase):
    v2.episodes[1] |= change
    assert_fails(v2.write(), "meta/episodes.jsonl", phrase)


def test_one_task_index_with_two_texts(v2):
    write_lines(v2.write() / "meta/tasks.jsonl", [*v2.tasks, {"task_index": 0, "task": "other"}])
    assert_fails(v2.root, "tasks.jsonl: line 4", "both")


def test_random_damage_never_crashes(v3):
    rng = np.random.default_rng(0)
    files = sorted(v3.write().rglob("*.parquet"))
    for trial in range(15):
        path = files[trial % len(files)]
        saved = np.fromfile(path, "u1")
        damaged = saved.copy()
        damaged[rng.integers(len(saved), size=4)] = rng.integers(256, size=4)
        damaged.tofile(path)
        result = run_reader(v3.root, "/dev/null", STATE, ALL)
        assert (result.returncode, result.stderr.count("\n")) in [(0, 0), (1, 1)], result.stderr
        saved.tofile(path)
