"""Maps, held to the policy's own answer on the observation as its dataset would have stored it."""

import json

import numpy as np
import pytest
from command import FAST, fails, train
from openpi_client.image_tools import resize_with_pad
from server import serving
from vla_eval.benchmarks.calvin.benchmark import CALVINBenchmark
from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark
from vla_eval.protocol import numpy_codec
from writers import random_episodes, random_frames, write_hdf5

from tops import Policy

# Any change to a picture or the state draws another source sample, and so gives another chunk.
CLOSE = {"atol": 1e-3}
FRONT, WRIST = random_frames(2, 224, 224, seed=5)
STATE = np.linspace(-1, 1, 8)
LIBERO_CAMERAS = {"agentview_rgb": (16, 16), "eye_in_hand_rgb": (16, 16)}


def learn(folder, state, cameras, *options, action="action", gripper=(-1, 1)):
    episodes = random_episodes([20, 20], state | {action: 7})
    for episode in episodes:
        episode[action][:, 6] = np.where(episode[action][:, 6] > 0, *gripper)
        episode |= {key: random_frames(20, *size) for key, size in cameras.items()}
    data = write_hdf5(folder / "data.hdf5", episodes, task="lift")
    options = ["--cameras", ",".join(cameras) or "none", "--text-model", "none", *options]
    return train(data, *options, "--threads", 1, out=folder / "run", program=FAST)


def refused(path, *options, **settings):
    return fails("serve", path, "--port", 0, *options, timeout=60, **settings)


def as_openpi_sends(front, wrist):
    return {
        "observation/image": front[::-1, ::-1],
        "observation/wrist_image": wrist[::-1, ::-1],
        "observation/state": STATE,
        "prompt": "lift",
    }


@pytest.fixture(scope="module")
def libero(tmp_path_factory):
    options = ["--state", "state[0:6,12:14]", "--orientation", "upside-down"]
    return learn(tmp_path_factory.mktemp("libero"), {"state": 21}, LIBERO_CAMERAS, *options)


@pytest.mark.parametrize(
    ("orientation", "stored", "state"),
    [
        ("upside-down", np.s_[:], {"state": STATE}),
        ("upright", np.s_[::-1], {"ee_ori": STATE[3:6], "gripper_states": STATE[6:]}),
        ("rotated", np.s_[::-1, ::-1], {"ee_states": STATE[:6], "ee_pos": STATE[:3]}),
    ],
)
def test_libero_through_openpi(tmp_path, orientation, stored, state):
    sizes = {key: len(values) for key, values in state.items()}
    options = ["--state", ",".join(state), "--orientation", orientation]
    path = learn(tmp_path, sizes, LIBERO_CAMERAS, *options)
    seen = state | {"agentview_rgb": FRONT[stored], "eye_in_hand_rgb": WRIST[stored]}
    with serving(path, "--map", "libero") as server, server.openpi() as client:
        actions = client.infer(as_openpi_sends(FRONT, WRIST))["actions"]
        swapped = client.infer(as_openpi_sends(WRIST, FRONT))["actions"]
    np.testing.assert_allclose(actions, Policy(path).predict(seen), **CLOSE)
    assert not np.allclose(actions, swapped, **CLOSE)


@pytest.mark.parametrize(("stored", "numbers"), [(8, range(8)), (21, [*range(6), 0, 1])])
def test_the_same_columns_of_a_wider_dataset_are_other_numbers(tmp_path, stored, numbers):
    path = learn(tmp_path, {"state": stored}, {}, "--state", "state[0:8]")
    with serving(path, "--map", "libero") as server, server.openpi() as client:
        actions = client.infer(as_openpi_sends(FRONT, WRIST))["actions"]
    np.testing.assert_allclose(actions, Policy(path).predict({"state": STATE[numbers]}), **CLOSE)


def test_pictures_of_any_size_are_turned_exactly(libero):
    policy = Policy(libero)
    with serving(libero, "--map", "libero") as server, server.openpi() as client:
        for side in 1, 15, policy.config["network"]["image_side"], 101:
            front, wrist = random_frames(2, side, side, seed=side)
            seen = {"state": STATE, "agentview_rgb": front, "eye_in_hand_rgb": wrist}
            actions = client.infer(as_openpi_sends(front, wrist))["actions"]
            np.testing.assert_allclose(actions, policy.predict(seen), **CLOSE)


@pytest.mark.parametrize("image_format", ["png", "raw"])
def test_libero_through_vla_eval(libero, image_format, monkeypatch):
    monkeypatch.setattr(numpy_codec, "_image_format", image_format)
    policy = Policy(libero)

    async def converse(connection):
        params = connection.server_info["observation_params"]
        assert params["send_state"]
        assert params["quat_no_antipodal"]
        benchmark = LIBEROBenchmark(**params | {"send_state": False})  # that needs its simulator
        await connection.start_episode({})
        for front, wrist in random_frames(20, 50, 50).reshape(10, 2, 50, 50, 3):
            rendered = {"agentview_image": front, "robot0_eye_in_hand_image": wrist}
            sent = benchmark.make_obs(rendered, {"name": "lift"}) | {"states": STATE}
            expected = policy.step(
                {"state": STATE, "agentview_rgb": front, "eye_in_hand_rgb": wrist}
            )
            np.testing.assert_allclose((await connection.act(sent))["actions"], expected, **CLOSE)

    with serving(libero, "--map", "libero") as server:
        server.vla_eval(converse)


def test_a_calvin_chain_through_vla_eval(tmp_path):
    import torch

    cameras = {"rgb_static": (20, 20), "rgb_gripper": (12, 12)}
    options = ["--state", "robot_obs[0:7,14:15]", "--action", "rel_actions"]
    path = learn(tmp_path, {"robot_obs": 15}, cameras, *options, action="rel_actions")
    policy, rng = Policy(path), np.random.default_rng(0)

    async def converse(connection):
        benchmark = CALVINBenchmark(**connection.server_info["observation_params"])
        benchmark._eval_sequence = ["lift"] * 5
        for tick in range(15):
            benchmark._subtask_idx, benchmark._subtask_just_reset = tick // 3, tick % 3 == 0
            if tick % 3 == 0:
                policy.reset()
            robot = rng.uniform(-1, 1, 15).astype(np.float32)
            pictures = {key: torch.rand(1, 1, 3, 40, 40) * 2 - 1 for key in cameras}
            raw = {"rgb_obs": pictures, "robot_obs_raw": torch.from_numpy(robot)}
            sent = benchmark.make_obs(raw, {})
            relative = policy.step(sent["images"] | {"robot_obs": robot[[*range(7), 14]]})
            benchmark._last_act = np.zeros(7)
            target = benchmark._process_delta_action(await connection.act(sent))
            np.testing.assert_allclose(target[:6] * np.repeat([50, 20], 3), relative[:6], **CLOSE)
            assert target[6] == np.sign(relative[6])

    with serving(path, "--map", "calvin") as server:
        server.vla_eval(converse)


def test_what_a_ready_made_map_cannot_serve(libero, tmp_path_factory):
    def message(name, *arguments):
        return refused(learn(tmp_path_factory.mktemp(name), *arguments), "--map", name)

    assert "train it with --orientation" in message("libero", {"state": 8}, LIBERO_CAMERAS)
    assert "does not send column 7" in message("calvin", {"robot_obs": 15}, {})
    assert "the client takes 'rel_actions'" in message(
        "calvin", {"robot_obs": 15}, {}, "--state", "robot_obs[0:7]"
    )
    assert "expects 'state' (8), 'agentview_rgb' (16, 16, 3)" in refused(libero, "--map", "calvin")
    assert "libero, calvin or a file" in refused(libero, "--map", "librero", status=2)


def test_another_gripper_convention_must_be_declared(tmp_path):
    path = learn(tmp_path, {"state": 8}, {}, gripper=(0, 1))
    assert "goes from 0 to 1" in refused(path, "--map", "libero")
    assert "OPEN,CLOSED" in refused(path, "--map", "libero", "--gripper", "1", status=2)
    expected = Policy(path).predict({"state": STATE})
    expected[:, 6] = 1 - 2 * expected[:, 6]
    with serving(path, "--map", "libero", "--gripper", "1,0") as server, server.openpi() as client:
        actions = client.infer({"observation/state": STATE})["actions"]
    np.testing.assert_allclose(actions, expected, **CLOSE)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    return learn(folder, {"state": 3}, {"top_image": (12, 16), "side_image": (12, 16)})


def test_a_map_of_ones_own(wide, tmp_path):
    own = {
        "inputs": [
            {"to": ["state"], "from": ["arm/joints"], "size": 8, "columns": [7, 0, 2]},
            {"to": ["top_image"], "from": ["top"]},
            {"to": ["side_image"], "from": ["side"]},
        ],
        "instruction": ["goal"],
        "resize": "padded",
        "action_scale": [2] * 7,
        "action_offset": list(range(7)),
    }
    (tmp_path / "map.json").write_text(json.dumps(own))
    top, side = FRONT[:168], WRIST[:168]
    sent = {
        "arm": {"joints": STATE},
        "top": resize_with_pad(top, 224, 224),
        "side": resize_with_pad(side, 224, 224).transpose(2, 0, 1),
    }
    chunk = Policy(wide).predict({"state": STATE[[7, 0, 2]], "top_image": top, "side_image": side})
    with serving(wide, "--map", tmp_path / "map.json") as server, server.openpi() as client:
        actions = client.infer(sent | {"goal": "lift", "prompt": "unread"})["actions"]
        with pytest.raises(RuntimeError, match="'arm/joints': the map takes 8 numbers"):
            client.infer(sent | {"arm": {"joints": STATE[:7]}})
    np.testing.assert_allclose(actions, 2 * chunk + np.arange(7), **CLOSE)


def test_stretched_pictures_need_the_map_to_say_so(wide, tmp_path):
    sent = {"state": STATE[:3], "top_image": FRONT, "side_image": WRIST}
    (tmp_path / "map.json").write_text('{"resize": "stretched"}')
    with serving(wide, "--map", tmp_path / "map.json") as server, server.openpi() as client:
        assert client.infer(sent)["actions"].shape == (16, 7)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"orientaton": "rotated"}, "orientaton"),
        ({"resize": "cropped"}, "unknown resize"),
        ({"action_scale": [1]}, "have 7 numbers"),
        ({"resize": None}, '"resize" must be text'),
        ({"inputs": [{"to": ["*"], "from": ["x"], "size": 2.0, "columns": [1]}]}, "whole number"),
        ({"gripper": {"index": 2**32, "open": 0, "closed": 1}}, "index from 0 to 6"),
        ({"action_scale": [1e39] * 7}, "beyond float32"),
        ({"inputs": {"to": ["*"], "from": ["x"]}}, "must be a list of rules"),
        ({"gripper": {"index": 7, "open": 0, "closed": 1}}, "index from 0 to 6"),
        ({"inputs": [{"to": ["*"], "from": "x"}]}, "must be a list"),
        ({"inputs": [{"to": ["*"], "from": ["x"], "size": 2, "columns": [2]}]}, "from 0 to 1"),
        ({"inputs": [{"to": ["*"], "from": ["x"]}]}, "one rule names both"),
    ],
)
def test_a_wrong_map_is_refused(wide, tmp_path, own, message):
    (tmp_path / "map.json").write_text(json.dumps(own))
    assert message in refused(wide, "--map", tmp_path / "map.json")
