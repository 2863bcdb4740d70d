"""What LIBERO's evaluation does without LIBERO. The rest is in tests/libero."""

import numpy as np
import pytest
from eval_stand_ins import StandIn

import tops
from tops.eval.libero.local import LocalActor
from tops.eval.simulator import Episode, Purpose
from tops.eval.wordings import read_wordings, wording_for

SQUARE = (2, 2, 3)
RAW = np.arange(4).reshape(2, 2)


class Recorder(StandIn):
    def __init__(self, inputs, columns=None, orientation="upright", image_frames=1, actions=7):
        super().__init__(inputs=inputs, columns=dict.fromkeys(inputs, columns), seen=[])
        self.action_names = ["a"] * actions
        self.cameras = [key for key, shape in inputs.items() if len(shape) == 3]
        network = {"image_frames": image_frames}
        self.config |= {"executed": 4, "network": network, "data": {"orientation": orientation}}

    def step(self, obs, instruction=None):
        self.seen.append(obs)


class FakeCameras:
    def picture(self, camera, side):
        self.drawn.append(self.tick)
        return RAW + (0 if camera == "agentview" else 10)


def play(policy, ticks=1):
    cameras = FakeCameras()
    cameras.drawn = []
    with LocalActor(lambda: policy).episode(cameras, "wave", 0) as act:
        for tick in range(ticks):
            cameras.tick = tick
            act(np.arange(15))
    return {key: value.tolist() for key, value in policy.seen[0].items()}, cameras.drawn


@pytest.mark.parametrize(
    ("key", "size", "columns", "expected"),
    [
        ("observation.state", 8, None, range(8)),
        ("observation.state", 8, [0, 1, 2, 3, 4, 5, 12, 13], range(8)),
        ("observation.state", 21, None, [*range(6), *range(15)]),
        ("state", 2, [2, 7], [2, 7]),
        ("gripper_states", 2, None, [6, 7]),
        ("obs/joint_states", 1, [6], [14]),
    ],
)
def test_a_policy_gets_the_numbers_that_its_dataset_had(key, size, columns, expected):
    assert play(Recorder({key: (size,)}, columns))[0] == {key: list(expected)}


@pytest.mark.parametrize(("stored", "expected"), [(8, [6, 7]), (21, [0, 1])])
def test_the_same_columns_of_a_wider_dataset_are_other_numbers(stored, expected):
    policy = Recorder({"state": (2,)}, [6, 7])
    policy.config["inputs"] = [{"key": "state", "dataset_columns": stored}]
    assert play(policy)[0] == {"state": expected}


@pytest.mark.parametrize(
    ("orientation", "front", "wrist", "expected"),
    [
        ("upside-down", "agentview_rgb", "eye_in_hand_rgb", [[0, 1], [2, 3]]),
        ("upright", "image", "wrist_image", [[2, 3], [0, 1]]),
        ("rotated", "observation.images.image", "observation.images.image2", [[3, 2], [1, 0]]),
    ],
)
def test_pictures_lie_as_its_datasets_did(orientation, front, wrist, expected):
    seen, _ = play(Recorder({wrist: SQUARE, front: SQUARE}, orientation=orientation))
    assert seen == {front: expected, wrist: (np.array(expected) + 10).tolist()}


@pytest.mark.parametrize(("frames", "ticks"), [(1, [0, 4, 8]), (2, [0, 3, 4, 7, 8])])
def test_only_the_pictures_that_a_plan_reads_are_drawn(frames, ticks):
    assert play(Recorder({"image": SQUARE}, image_frames=frames), 10)[1] == ticks


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Recorder({"image": SQUARE}, orientation=None), "--orientation"),
        (Recorder({"state": (9,)}), r"state \[9\].* 8 numbers"),
        (Recorder({"state": (1,)}, [21]), "8 numbers"),
        (Recorder({"side": SQUARE}), "the camera side"),
        (Recorder({"image": (3, 4, 3)}), "square"),
        (Recorder({"left_image": SQUARE, "right_image": SQUARE}), "left_image, right_image"),
        (Recorder({"state": (8,)}, actions=4), "7 numbers"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(policy, message):
    with pytest.raises(tops.Error, match=message):
        LocalActor(lambda: policy)


def read(folder, content):
    (folder / "w.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    tasks = {"A_open": "open the door", "B_open": "open the door", "shut": "close the door"}
    return read_wordings(folder / "w.csv", tasks)


@pytest.mark.parametrize(
    "content",
    [
        'shut,"go on, shut it"\n',
        'Mine\r\nKind, Paraphrase, Original\r\nact, "go on, shut it", Close the door.\r\n,,\r\n',
        "\ufefftask;wording\nshut;go on, shut it",
        "task\twording\nshut\tgo on, shut it\t\n".encode("utf-16"),
    ],
)
def test_wordings_are_read_however_they_were_saved(tmp_path, content):
    assert read(tmp_path, content) == {"shut": ["go on, shut it"]}


def test_a_sentence_names_every_task_that_has_it(tmp_path):
    assert read(tmp_path, "open the door,x\nB_open,y") == {"A_open": ["x"], "B_open": ["x", "y"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "header"),
        ("task,wording\nshut,x\nwave,y", "line 3: 'wave' is not a task"),
        ("shut,go on, shut it", "line 1: too many cells"),
        ("task,wording\nshut", "line 2: there is no wording"),
        ('task,wording\nshut,"go on\nshut,x\n', "quote"),
        ("shut,fermé".encode("latin-1"), "UTF-8"),
    ],
)
def test_bad_wordings_are_refused(tmp_path, content, message):
    with pytest.raises(tops.Error, match=message):
        read(tmp_path, content)


def test_every_wording_is_used_once_before_any_again_in_an_order_set_by_the_seed():
    wordings = list("abcdefgh")
    one, other = (
        [wording_for(Episode(Purpose.EVALUATION, seed, "t", n), wordings) for n in range(16)]
        for seed in (0, 1)
    )
    assert sorted(one[:8]) == wordings
    assert one[:8] == one[8:]
    assert one != other
