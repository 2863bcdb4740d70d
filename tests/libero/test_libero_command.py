"""Whole evaluations, with a policy file and through a server."""

import json
import socket
from functools import partial

import numpy as np
import pytest
from libero_helpers import (
    STOVE,
    STOVE_EPISODE,
    decode,
    difference,
    evaluate,
    needs_data,
    recording,
    results,
    server,
)

import tops
from tops.eval.libero.cameras import FRONT, WRIST
from tops.eval.libero.local import LocalActor
from tops.eval.libero.remote import RemoteActor
from tops.eval.libero.world import USUAL_STATE


def hold_still(requests):
    return {"actions": np.zeros((8, 7), np.float32), "server_timing": {"infer_ms": 1.0}}


def episodes_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


@needs_data
@pytest.mark.parametrize("executed", [None, 3])
def test_drawing_only_what_the_policy_reads_changes_no_action(world, policy_path, executed):
    def play(reads_pictures=None):
        actor = LocalActor(partial(tops.Policy, policy_path), executed)
        if reads_pictures:
            actor.reads_pictures = reads_pictures
        state, actions = world.reset(np.random.default_rng(0), 0), []
        with actor.episode(world.cameras, "turn on the stove", 0) as act:
            for _ in range(10):
                actions.append(act(state))
                state = world.step(actions[-1]).state
        return np.array(actions)

    lazy = play()
    np.testing.assert_array_equal(lazy, play(lambda tick: True))
    assert (lazy != play(lambda tick: tick == 0)).any()


@needs_data
def test_a_policy_is_reworded_filmed_and_resumed_and_the_home_folder_left_alone(
    policy_path, tmp_path
):
    wordings, kept, videos, home = (tmp_path / name for name in ("w.csv", "r", "videos", "home"))
    wordings.write_text(
        "task,wording\nturn on the stove,Turn on the stove!\nturn on the stove,wave"
    )
    home.mkdir()
    options = ["--wordings", wordings, "--results", kept, "--videos", videos, "--max-steps", 4]
    results(policy_path, *options, HOME=str(home), MESA_SHADER_CACHE_DISABLE="true")
    assert list(home.iterdir()) == []
    (first,) = episodes_in(kept)
    both = results(policy_path, *options, "--episodes", 2)
    assert (both["failures"], both["refused_instructions"], both["max_steps"]) == (1, 1, 4)
    assert episodes_in(kept)[0] == first  # its CPU time too, so it was not run again
    episodes = {episode["instruction"]: episode for episode in episodes_in(kept)}
    assert episodes["wave"]["ending"] == "refused_instruction"
    played = episodes["Turn on the stove!"]
    frames = decode(videos / f"{STOVE}-{played['episode']:02}-out_of_steps.mp4", 256, 512)
    assert (played["steps"], len(frames)) == (4, 3)
    assert frames[0, -20:, :256].mean() > frames[0, :20, :256].mean()  # the table is at the bottom


@needs_data
def test_a_server_that_replays_a_demonstration_succeeds(tmp_path):
    _, actions = recording(STOVE_EPISODE)
    padded = np.concatenate([actions, np.tile(actions[-1], (300, 1))])

    def replay(requests):
        return {"actions": padded[(len(requests) - 1) * 20 :][:25]}

    with server(replay) as (address, _):
        figures = results(address, "--executed", 20, "--results", tmp_path / "r")
    assert (figures["successes"], figures["max_steps"], figures["server"]) == (1, 300, address)
    assert episodes_in(tmp_path / "r")[0]["steps"] == pytest.approx(len(actions), abs=20)


def test_workers_send_openpis_requests_from_the_benchmarks_initial_states(world):
    with server(hold_still, key="secret") as (address, connections):
        options = ["--episodes", 2, "--workers", 2, "--max-steps", 6]
        assert results(address, *options, TOPS_API_KEY="secret")["failures"] == 2
    assert [len(requests) for requests in connections] == [2, 2]  # at steps 0 and 5
    for start in range(2):
        state = world.reset(np.random.default_rng(0), start)[USUAL_STATE]
        (request,) = (r[0] for r in connections if np.allclose(r[0]["observation/state"], state))
        assert request["prompt"] == "turn on the stove"
        for key, camera in [("observation/image", FRONT), ("observation/wrist_image", WRIST)]:
            assert request[key].dtype == np.uint8
            assert difference(request[key], world.cameras.picture(camera, 224)[::-1, ::-1]) < 2


def test_random_starts_are_not_the_fixed_ones(world):
    with server(hold_still) as (address, connections):
        results(address, "--starts", "random", "--max-steps", 1)
    fixed = world.reset(np.random.default_rng(0), 0)[USUAL_STATE]
    assert not np.allclose(connections[0][0]["observation/state"], fixed)


def ask(world, reply):
    with (
        server(lambda requests: reply) as (address, _),
        RemoteActor(address, 5).episode(world.cameras, "wave", 0) as act,
    ):
        act(np.zeros(15))


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("it broke", "it broke"),
        (None, "lost the connection"),
        ({"action": np.zeros((8, 7))}, "no array of actions"),
        ({"actions": np.zeros((8, 6))}, r"shape \(8, 6\)"),
        ({"actions": np.zeros((4, 7))}, "--executed"),
        ({"actions": np.full((8, 7), np.nan)}, "not finite"),
    ],
)
def test_a_bad_reply_stops_the_evaluation_and_is_not_scored(world, reply, message):
    with pytest.raises(tops.Error, match=message) as caught:
        ask(world, reply)
    assert caught.type is tops.Error


@needs_data
@pytest.mark.parametrize(
    ("text", "kind"),
    [("wave", tops.InstructionError), ("turn on the stove", tops.ObservationError)],
)
def test_a_policys_refusals_are_recognised_through_a_server(world, policy_path, text, kind):
    with pytest.raises(kind) as refusal:
        tops.Policy(policy_path).predict({"observation.state": np.full(8, 99.0)}, text)
    with pytest.raises(kind):
        ask(world, str(refusal.value))


def assert_fails(done, text, status=1):
    assert (done.returncode, done.stdout) == (status, "")
    assert text in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_failures_name_their_cause(tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert_fails(evaluate(f"ws://127.0.0.1:{silent.getsockname()[1]}"), "cannot connect")
    with server(hold_still, key="secret") as (address, _):
        assert_fails(evaluate(address), "TOPS_API_KEY")
    with server(hold_still) as (address, _):
        assert_fails(evaluate(address, TOPS_LIBERO_ASSETS=str(tmp_path)), "lerobot/libero-assets")
        assert_fails(evaluate(address, "--suite", "libero_10"), f"unknown task {STOVE}", 2)
        (tmp_path / "w.csv").write_text("put the bowl on the plate,serve it")
        assert_fails(evaluate(address, "--wordings", tmp_path / "w.csv"), f"no wording of {STOVE}")
