"""The protocols, through the unmodified openpi and vla-eval clients, and who may connect."""

import asyncio
import json
import os
import re
import shutil
import signal
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from command import FAST, TASKS, fails, reaching, run, train, write_tasks
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.msgpack_numpy import packb, unpackb
from server import serving
from vla_eval.connection import Connection
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tops import Policy

TOWARD, AWAY = TASKS
SEEN = {"hand": np.array([10.0, -20]), "target": np.array([30.0, 40])}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    options = [*write_tasks(folder, 40), "--text-model", "none", "--threads", 1]
    return train(*options, out=folder / "run", steps=600, batch=32, program=FAST)


@pytest.fixture(scope="module")
def server(path):
    with serving(path) as running:
        yield running


def assert_same(actions, expected):
    """The server's build has sanitizers, and so rounds differently."""
    np.testing.assert_allclose(actions, expected, atol=0.02)


def test_openpi_gets_the_chunk_for_each_frame_alone(path, server):
    policy, episode = Policy(path), reaching(1)[0]
    with server.openpi() as client:
        metadata = client.get_server_metadata()
        assert (metadata["tasks"], metadata["horizon"], metadata["fps"]) == (list(TASKS), 16, 10)
        for t, task in [(0, TOWARD), (8, TOWARD), (8, AWAY), (slice(3, 5), TOWARD)]:
            seen = {key: episode[key][t] for key in policy.inputs}
            reply = client.infer(seen | {"prompt": task, "ignored": np.float32(1)})
            assert reply["actions"].dtype == np.float32
            assert_same(reply["actions"], policy.predict(seen, task))
            assert reply["server_timing"]["infer_ms"] >= reply["policy_timing"]["infer_ms"] > 0


def test_openpis_broker_plays_a_chunk(path, server):
    with server.openpi() as client:
        broker = ActionChunkBroker(client, 4)
        actions = [broker.infer(SEEN | {"prompt": AWAY})["actions"] for _ in range(4)]
    assert_same(actions, Policy(path).predict(SEEN, AWAY)[:4])


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i1", ">i2", "<i4", "<i8", list])
def test_state_of_any_number_type(path, server, dtype):
    hand = SEEN["hand"].tolist() if dtype is list else SEEN["hand"].astype(dtype)
    with server.openpi() as client:
        actions = client.infer(SEEN | {"hand": hand, "prompt": TOWARD})["actions"]
    assert_same(actions, Policy(path).predict(SEEN, TOWARD))


@pytest.mark.parametrize(
    ("seen", "message"),
    [
        ({"arm": 1, "prompt": TOWARD}, r"expects 'hand' \(2\), 'target' \(2\).*sent 'arm'"),
        (SEEN | {"hand": np.zeros(3), "prompt": TOWARD}, r"'hand' has the shape \(3\)"),
        (SEEN | {"hand": np.full(2, np.nan), "prompt": TOWARD}, "'hand' is nan"),
        (SEEN | {"prompt": "make tea"}, "'make tea' matches no task"),
        (SEEN | {"prompt": "a" * 8193}, "at most 8192 bytes"),
        (SEEN | {"prompt": TOWARD + "\0"}, "must be text"),
        (SEEN, "needs an instruction"),
    ],
)
def test_openpi_hears_why_and_is_closed(server, seen, message):
    with server.openpi() as client:
        with pytest.raises(RuntimeError, match=message):
            client.infer(seen)
        with pytest.raises(ConnectionClosed, match="1011"):
            client._ws.recv(10)


def test_seed_and_nearest_reach_the_policy(path):
    expected = Policy(path, seed=7, nearest=True).predict(SEEN, "go to the moon")
    with serving(path, "--seed", 7, "--nearest") as server, server.openpi() as client:
        assert_same(client.infer(SEEN | {"prompt": "go to the moon"})["actions"], expected)


@pytest.mark.parametrize(
    ("options", "execution"),
    [
        ("--executed 3", {"executed": 3}),
        ("--executed 2 --ensemble", {"executed": 2, "ensemble": True}),
        ("--executed 1 --ensemble --decay -2", {"executed": 1, "ensemble": True, "decay": -2}),
        ("--delay 2", {"delay": 2}),
    ],
)
def test_execution_options_reach_vla_eval(path, options, execution):
    policy, usual = Policy(path), Policy(path)
    policy.set_execution(**execution)

    async def converse(connection):
        seen, differences = dict(SEEN), []
        for _ in range(20):
            expected = policy.step(seen, TOWARD)
            reply = await connection.act(seen | {"task_description": TOWARD})
            assert_same(reply["actions"], expected)
            differences.append(abs(expected - usual.step(seen, TOWARD)).max())
            seen["hand"] = expected
        assert max(differences) > 0.2

    with serving(path, *options.split()) as server:
        server.vla_eval(converse)


def test_openpi_gets_the_executed_actions_from_the_chosen_solver(path):
    options = ["--executed", 3, "--solver", "euler", "--steps", 5]
    with serving(path, *options) as server, server.openpi() as client:
        metadata = client.get_server_metadata()
        actions = client.infer(SEEN | {"prompt": TOWARD})["actions"]
    assert [metadata[key] for key in ("horizon", "executed", "evaluations")] == [3, 3, 5]
    assert_same(actions, Policy(path, solver="euler", steps=5).predict(SEEN, TOWARD)[:3])


def test_openpi_is_not_served_as_if_it_had_an_ensemble(path):
    with (
        serving(path, "--ensemble") as server,
        server.openpi() as client,
        pytest.raises(RuntimeError, match="an observation each tick"),
    ):
        client.infer(SEEN | {"prompt": TOWARD})


def test_a_long_reply_arrives_whole(path, tmp_path):
    params = {"note": "".join(map(str, range(1_000_000)))}  # more than a socket holds
    (tmp_path / "map.json").write_text(json.dumps({"observation_params": params}))

    async def converse(connection):
        assert connection.server_info["observation_params"] == params

    with serving(path, "--map", tmp_path / "map.json") as server:
        server.vla_eval(converse)


def test_each_vla_eval_connection_has_its_own_history(path, server):
    async def converse(first):
        async with Connection(first.url) as second:
            arms = [
                (first, Policy(path), TOWARD, dict(SEEN)),
                (second, Policy(path), AWAY, dict(SEEN)),
            ]
            for tick in range(30):
                for connection, policy, task, seen in arms:
                    if connection is first and tick in (11, 22):
                        policy.reset()
                        seen["hand"] = SEEN["hand"]
                    if connection is first and tick == 11:
                        await connection.end_episode({"steps": tick})
                        await connection.start_episode({"task": {"name": task}})
                    restart = {"episode_restart": connection is first and tick == 22}
                    reply = await connection.act(seen | restart | {"task_description": task})
                    expected = policy.step(seen, task)
                    assert_same(reply["actions"], expected)
                    seen["hand"] = expected

    server.vla_eval(converse)


def test_vla_eval_goes_on_after_a_refusal(path, server, caplog):
    async def converse(connection):
        assert connection.server_info["protocol_version"] == 1
        with pytest.raises(RuntimeError, match="nothing for 'target'"):
            await connection.act({"hand": SEEN["hand"], "task_description": TOWARD})
        return await connection.act(SEEN | {"task_description": TOWARD})

    assert_same(server.vla_eval(converse)["actions"], Policy(path).step(SEEN, TOWARD))
    assert not caplog.messages  # of a wrong `seq`, or of connecting again


def test_many_clients_at_once_get_their_own_answers(path, server):
    def converse(seed):
        rng, policy = np.random.default_rng(seed), Policy(path)
        with server.openpi() as client:
            for hand, target in rng.uniform(-80, 80, (10, 2, 2)):
                seen = {"hand": hand, "target": target}
                actions = client.infer(seen | {"prompt": TOWARD})["actions"]
                assert_same(actions, policy.predict(seen, TOWARD))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(converse, range(32)))


def test_the_example_reaches_its_target(server):
    example = Path(__file__).parents[2] / "examples/remote_client.py"
    result = run(example, server.url, TOWARD, program=sys.executable, timeout=120)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) < 30  # from 130


def get(server, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{server.port}{path}") as response:
        return response.read()


def refusal(url, **options):
    with pytest.raises(InvalidStatus) as refused:
        connect(url, **options)
    return refused.value.response.status_code


def test_health_and_unknown_paths(server):
    assert server.url == f"ws://127.0.0.1:{server.port}"
    assert get(server, "/healthz") == get(server, "/health") == b"OK\n"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get(server, "/policy.safetensors")
    assert refusal(f"{server.url}/other") == 404


def test_web_pages_are_refused(server):
    for origin in ["https://example.com", "null", "http://127.0.0.1:1", "http://" + "a" * 400]:
        assert refusal(server.url, origin=origin) == 403
    with connect(server.url, origin=f"http://127.0.0.1:{server.port}") as own:
        assert own.recv(30)


def test_a_key_is_asked_of_both_protocols(path):
    with serving(path, env=os.environ | {"TOPS_API_KEY": "sesame"}) as server:
        assert refusal(server.url) == refusal(f"{server.url}/vla-eval?api_key=sesam") == 401
        for wrong in ["Api-Key sesamE", "Api-Key sesame2", "Api-Key ", "sesame"]:
            assert refusal(server.url, additional_headers={"Authorization": wrong}) == 401
        with server.openpi(api_key="sesame") as client:
            assert client.infer(SEEN | {"prompt": TOWARD})["actions"].shape == (16, 2)
        server.vla_eval(lambda connection: asyncio.sleep(0), "?api_key=sesame")
        server.vla_eval(lambda connection: asyncio.sleep(0), "?run=1&api_key=ses%61me")
        assert get(server, "/healthz") == b"OK\n"
        assert "sesam" not in server.log()


def test_what_is_refused_at_the_start(path, server, tmp_path):
    def refused(*options, **settings):
        return fails("serve", path, *options, timeout=60, **settings)

    assert "needs a key" in refused("--host", "0.0.0.0", "--port", 0, status=2)
    assert "API key must have" in refused("--api-key", "k" * 257, "--port", 0, status=2)
    for unsendable in "sesame\r", "sesame ", " sesame":
        assert "API key must not" in refused("--api-key", unsendable, "--port", 0, status=2)
    assert "from 1 to 16" in refused("--executed", 17, "--port", 0, status=2)
    assert "delay must be from 0 to 8" in refused("--delay", 9, "--port", 0, status=2)
    assert "needs --ensemble" in refused("--decay", 1, "--port", 0, status=2)
    assert "unknown solver" in refused("--solver", "heun", "--port", 0, status=2)
    assert "already in use" in refused("--port", server.port)
    alone = shutil.copy(FAST, tmp_path)
    assert "needs tops built with libwebsockets" in refused("--port", 0, program=alone)


def test_connection_257_waits_for_a_place(path):
    with serving(path) as server, ExitStack() as stack:
        clients = [stack.enter_context(connect(server.url)) for _ in range(256)]
        assert refusal(server.url) == 503
        clients[0].close()
        for _ in range(1000):  # until its worker has ended
            try:
                stack.enter_context(connect(server.url)).recv(30)
                return
            except InvalidStatus:
                continue
        pytest.fail("the place was not freed")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_connections_and_ends_cleanly(path, number):
    with serving(path) as server, connect(server.url) as client:
        client.recv(30)
        server.process.send_signal(number)
        with pytest.raises(ConnectionClosed, match="1001"):
            client.recv(30)
        assert server.process.wait(60) == 0


def has_unread_bytes(server, client):
    ends = f":{server.port:04X} 0100007F:{client.local_address[1]:04X} 01 "
    return not re.search(ends + r"\w+:0{8} ", Path("/proc/net/tcp").read_text())


def test_a_call_under_way_is_answered_before_the_server_stops(path):
    with serving(path, "--steps", 1000) as server, server.openpi() as client:
        client._ws.send(packb(SEEN | {"prompt": TOWARD}))
        while has_unread_bytes(server, client._ws):
            continue
        server.process.terminate()
        assert unpackb(client._ws.recv(60))["actions"].shape == (16, 2)
        assert server.process.wait(60) == 0
