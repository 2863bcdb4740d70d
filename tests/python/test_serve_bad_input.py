"""A malformed, oversized, half-sent or unread message costs only its own connection."""

import socket
import struct
from contextlib import contextmanager, suppress

import msgpack
import numpy as np
import pytest
from command import FAST, train
from hypothesis import given, settings
from hypothesis import strategies as st
from openpi_client.msgpack_numpy import packb, unpackb
from server import serving
from vla_eval.protocol.messages import unpack_message
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from writers import random_episodes, random_frames, write_hdf5

SEEN = {"state": np.zeros(5, np.float32), "front_image": random_frames(1)[0]}
GOOD = packb(SEEN)
LIMIT = 64 << 20


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    episodes = [each | {"front_image": random_frames(20)} for each in random_episodes([20, 20])]
    data = write_hdf5(folder / "data.hdf5", episodes)
    return train(data, "--threads", 1, out=folder / "run", program=FAST)


@pytest.fixture(scope="module")
def server(path):
    with serving(path) as running:
        yield running


@pytest.fixture(scope="module")
def bystander(server):
    with server.openpi() as client:
        expected = client.infer(SEEN)["actions"]
        yield lambda: np.testing.assert_array_equal(client.infer(SEEN)["actions"], expected)


@pytest.fixture(autouse=True)
def _the_bystander_is_still_served(bystander):
    yield
    bystander()


def ask(server, message):
    with connect(server.url) as client:
        client.recv(30)
        client.send(message)
        return client.recv(60)


@contextmanager
def raw_connection(server):
    """Past the handshake, with nothing that reads for it."""
    with socket.socket() as raw:
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        raw.settimeout(30)
        raw.connect(("127.0.0.1", server.port))
        raw.sendall(
            b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
        )
        heard = b""
        while b"tasks" not in heard:
            heard += raw.recv(4096) or pytest.fail("no greeting")
        yield raw


def frame_header(size):
    return struct.pack(">BBQ4x", 0x82, 0xFF, size)  # binary, final, and masked with zeros


def read_to_end(raw):
    heard = b""
    with suppress(ConnectionResetError):
        while more := raw.recv(1 << 16):
            heard += more
    return heard


def with_state(**fields):
    array = {"__ndarray__": True, "data": bytes(20), "dtype": "<f4", "shape": [5]}
    return packb(SEEN | {"state": array | fields})


def nested(depth):
    """A good observation with a key that nobody reads, `depth` containers deep in all."""
    return b"\x83\xa1x" + b"\x91" * (depth - 1) + b"\x00" + GOOD[1:]


MALFORMED = {
    "empty": (b"", "cut short"),
    "cut": (GOOD[:-9], "cut short"),
    "trailing": (GOOD + b"\0", "not one msgpack map"),
    "reserved": (b"\xc1", "not one msgpack map"),
    "list": (b"\x90", "not one msgpack map"),
    "huge list": (b"\xdd\xff\xff\xff\xff", "over 262144 values"),
    "huge map": (b"\xdf\xff\xff\xff\xff", "over 262144 values"),
    "huge string": (b"\x81\xc6\xff\xff\xff\xff", "cut short"),
    "deep": (nested(65), "nested over 64"),
    "short data": (with_state(data=bytes(19)), "'state': it has 19 bytes"),
    "no data": (with_state(data=None), "'state': it is not an array"),
    "objects": (with_state(dtype="|O"), "dtype is '|O'"),
    "negative": (with_state(shape=[-1, -5]), "axis 0"),
    "overflow": (with_state(shape=[1 << 30] * 3), "axis 1"),
    "axes": (with_state(shape=[1] * 6), "at most 5"),
    "not UTF-8": (msgpack.packb({b"\xff\x1b[2J": 0}), "sent '?\x1b[2J'"),
    "floats": (packb(SEEN | {"front_image": np.zeros((16, 24, 3))}), "must be uint8"),
    "grey": (packb(SEEN | {"front_image": np.zeros((16, 24), np.uint8)}), "height"),
    "square": (packb(SEEN | {"front_image": random_frames(1, 24)[0]}), "aspect ratio"),
    "bad PNG": (packb(SEEN | {"front_image": {"__image__": 1, "data": b"\x89PNG"}}), "cut short"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_message_is_told_why(server, name):
    message, cause = MALFORMED[name]
    assert cause in ask(server, message)
    assert "\x1b" not in server.log()


@pytest.mark.parametrize("message", [b"\xc1", packb({"type": "dance", "seq": float("nan")})])
def test_vla_eval_is_told_in_its_own_form(server, message):
    with connect(f"{server.url}/vla-eval") as client:
        client.send(message)
        assert "the message" in unpack_message(client.recv(30)).payload["error"]
        with pytest.raises(ConnectionClosed, match="1011"):
            client.recv(30)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.integers(0, 90), st.integers(0, 255), min_size=1, max_size=3))
def test_any_damage_gets_an_error_or_finite_actions(server, damage):
    message = bytearray(GOOD)
    for place, byte in damage.items():
        message[place] = byte
    reply = ask(server, bytes(message))
    assert isinstance(reply, str) or np.isfinite(unpackb(reply)["actions"]).all()


def test_messages_at_the_limits_are_answered(server):
    padding = LIMIT - len(packb(SEEN | {"x": bytes(1 << 16)})) + (1 << 16)
    for message in nested(64), packb(SEEN | {"x": bytes(padding)}), [GOOD[:7], b"", GOOD[7:]]:
        assert unpackb(ask(server, message))["actions"].shape == (16, 2)


def test_text_is_refused(server):
    with pytest.raises(ConnectionClosed, match="not binary msgpack"):
        ask(server, "{}")


def test_an_oversized_message_is_refused_by_its_header(server):
    with raw_connection(server) as raw:
        raw.sendall(frame_header(LIMIT + 1) + bytes(100))
        assert b"\x03\xf1the message is over 64 MiB" in raw.recv(200)  # 1009


def test_so_is_one_in_fragments(server):
    with pytest.raises(ConnectionClosed):
        ask(server, [bytes(1 << 20)] * 65)


def test_a_half_sent_message_delays_nobody(server, bystander):
    with raw_connection(server) as slow:
        slow.sendall(frame_header(len(GOOD)) + GOOD[:100])
        bystander()
        with raw_connection(server) as dropped:
            dropped.sendall(frame_header(len(GOOD)) + GOOD[:100])
        with raw_connection(server) as impatient:
            impatient.sendall(frame_header(len(GOOD)) + GOOD)
        slow.sendall(GOOD[100:])
        assert b"actions" in slow.recv(4096)


def test_messages_sent_without_waiting_are_answered_in_order(server):
    states = [SEEN | {"state": np.full(5, i / 20, np.float32)} for i in range(20)]
    with server.openpi() as client:
        expected = [client.infer(seen)["actions"] for seen in states]
        for seen in states:
            client._ws.send(packb(seen))
        actions = [unpackb(client._ws.recv(30))["actions"] for _ in states]
    np.testing.assert_array_equal(actions, expected)


def test_a_stalled_client_is_dropped_and_an_idle_one_is_not(path):
    with serving(path, "--timeout", 1) as server, server.openpi() as idle:
        idle.infer(SEEN)
        with raw_connection(server) as stalled:
            stalled.sendall(frame_header(len(GOOD)) + GOOD[:100])
            assert b"actions" not in read_to_end(stalled)
        assert "half sent" in server.log()
        idle.infer(SEEN)


def test_a_client_that_never_reads_is_dropped(path):
    hello = packb({"type": "hello"})  # short to send, and long to answer
    with serving(path, "--timeout", 1) as server, server.openpi() as other:
        with connect(f"{server.url}/vla-eval", max_queue=1, ping_interval=None) as deaf:
            deaf.socket.settimeout(None)
            with pytest.raises(ConnectionError):  # noqa: PT012
                for _ in range(100_000):
                    deaf.socket.sendall((frame_header(len(hello)) + hello) * 100)
            deaf.close_timeout = 0
        assert "a reply was not read" in server.log()
        other.infer(SEEN)


def test_a_stalled_client_does_not_keep_the_server_from_stopping(path):
    with serving(path, "--timeout", 600) as server, raw_connection(server) as stalled:
        stalled.sendall(frame_header(len(GOOD)) + GOOD[:100])
        server.process.terminate()
        assert server.process.wait(20) == 0
