"""Policies that see, and that are told their task in other words."""

import json

import numpy as np
import pytest
import torch
from command import FAST, TASKS, final_miss, picture, reaching, run, tops, train, write_tasks
from PIL import Image
from writers import write_hdf5

import twin
from tops import InstructionError, ObservationError, Policy

TO, AWAY = TASKS
HAND = {"hand": np.array([10.0, -20.0])}
SEEN = picture([60, 30])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cameras")
    data = write_tasks(folder, 100, camera=True, frames=16)
    (folder / "more.csv").write_text(f"task,wording\n{AWAY},retreat\n")
    options = ["--wordings", folder / "more.csv"]
    return train(*data, *options, out=folder / "run", steps=1400, batch=16, program=FAST)


def test_it_finds_the_target_in_the_picture_at_any_size(path):
    policy = Policy(path)
    assert policy.inputs == {"hand": (2,), "front_image": (24, 32, 3)}
    for text, sign, size in [(TO, 1, (24, 32)), (AWAY, -1, (24, 32)), ("retreat", -1, (120, 160))]:
        miss = final_miss(
            policy, text, sign, lambda target, size=size: {"front_image": picture(target, size)}
        )
        assert miss < 20
    assert final_miss(policy, TO, 1, lambda _: {"front_image": SEEN}) > 50


def test_a_whole_call_agrees_with_pytorch_on_pillows_resize(path):
    source = np.random.default_rng(0).normal(0, 0.3, (16, 2)).astype(np.float32)
    large = picture([60, 30], (300, 400))
    resized = np.array(Image.fromarray(large).resize((64, 64), Image.BILINEAR))
    state = np.stack([HAND["hand"]] * 2).astype(np.float32)
    theirs = twin.Call(path)(*map(torch.tensor, (source, state, resized[None]))).detach()
    ours = Policy(path).predict(HAND | {"front_image": large}, TO, source)
    np.testing.assert_allclose(ours, theirs, atol=0.5)  # of about 100; Pillow rounds twice


def test_a_paraphrase_acts_exactly_as_the_wording_that_it_is_near(path):
    policy, obs = Policy(path), HAND | {"front_image": SEEN}
    np.testing.assert_array_equal(
        policy.predict(obs, "please go to the target"), policy.predict(obs, TO)
    )
    with pytest.raises(InstructionError):
        policy.predict(obs, "fold the laundry")
    assert Policy(path, nearest=True).select("fold the laundry")[0] in TASKS

    lines = run("select", path, "--json", input="Retreat!\nfold the laundry\n").stdout.splitlines()
    assert [json.loads(line)["task"] for line in lines] == [AWAY, None]


def test_known_wordings_need_no_text_model(path, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert Policy(path).predict(HAND | {"front_image": SEEN}, "retreat").shape == (16, 2)


@pytest.mark.parametrize(
    ("image", "phrase"),
    [
        (SEEN / 255, "must be uint8"),
        (SEEN.astype(np.int64), "must be uint8"),
        (SEEN.transpose(2, 0, 1), "height × width × 3"),  # noqa: RUF001
        (SEEN[..., 0], "height × width × 3"),  # noqa: RUF001
        (SEEN[:0], "height × width × 3"),  # noqa: RUF001
        (SEEN[:, :24], "aspect ratio"),
        (SEEN.transpose(1, 0, 2), "aspect ratio"),
        (np.zeros((1, 8193, 3), np.uint8), "8,192"),
    ],
)
def test_a_bad_picture_is_named(path, image, phrase):
    with pytest.raises(ObservationError, match=f"'front_image'.*{phrase}"):
        Policy(path).step(HAND | {"front_image": image}, TO)


@pytest.mark.parametrize(("way", "axes"), [("upside-down", -3), ("rotated", -2)])
def test_the_network_sees_pictures_upright_however_they_lie(tmp_path, way, axes):
    episodes = reaching(4, camera=True)
    for episode in episodes:
        episode["front_image"] = episode["front_image"].repeat(8, 1).repeat(2, 2)[:, ::3]
    turned = [e | {"front_image": np.flip(e["front_image"], axes)} for e in episodes]
    upright = train(write_hdf5(tmp_path / "a.hdf5", episodes), out=tmp_path / "a")
    other = train(write_hdf5(tmp_path / "b.hdf5", turned), "--orientation", way, out=tmp_path / "b")
    source = np.zeros((16, 2))
    np.testing.assert_array_equal(
        Policy(other).predict(HAND | {"front_image": turned[0]["front_image"][0]}, source=source),
        Policy(upright).predict(
            HAND | {"front_image": episodes[0]["front_image"][0]}, source=source
        ),
    )


def test_a_camera_alone_is_enough(tmp_path):
    data = write_hdf5(tmp_path / "a.hdf5", reaching(3, camera=True))
    path = train(data, "--state", "none", out=tmp_path / "run")
    assert Policy(path).step({"front_image": SEEN}).shape == (2,)
    assert tops("predict", path, data)["episodes"] == 3


def test_the_paper_preset_reads_two_frames_and_the_instruction_itself(tmp_path):
    data = write_tasks(tmp_path, 1, camera=True, frames=6)
    options = ["--preset", "paper", "--horizon", 2, "--rate", 1e-3]
    path = train(*data, *options, out=tmp_path / "run", batch=2, program=FAST)
    policy, other = Policy(path), picture([-50, 0])
    assert 31e6 < policy.config["training"]["parameters"] < 33e6

    def chunk(frames, text=TO):
        return policy.predict(HAND | {"front_image": np.stack(frames)}, text, np.zeros((2, 2)))

    np.testing.assert_array_equal(chunk([SEEN]), chunk([other, SEEN, SEEN]))
    assert not np.array_equal(chunk([SEEN]), chunk([other, SEEN]))
    assert not np.array_equal(chunk([SEEN]), chunk([SEEN], "please go to the target"))

    def second_action(*frames):  # each chunk plays for one tick
        policy.reset()
        policy.step(HAND | {"front_image": other}, TO)
        return policy.step(HAND | {"front_image": np.stack(frames)}, TO)

    np.testing.assert_array_equal(second_action(SEEN), second_action(other, SEEN))
    assert not np.array_equal(second_action(SEEN), second_action(SEEN, SEEN))
