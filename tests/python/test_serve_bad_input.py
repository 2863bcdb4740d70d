"""A malformed, oversized, half-sent or unread message costs only its own connection."""

import os
import resource
import socket
import struct
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest
from command import FAST, train
from hypothesis import given, settings
from hypothesis import strategies as st
from openpi_client.msgpack_numpy import packb, unpackb
from server import serving
from vla_eval.protocol.messages import unpack_message
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Frame, Opcode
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
        raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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


@pytest.mark.parametrize("size", [LIMIT + 1, 1 << 63, (1 << 64) - 1])
def test_an_oversized_message_is_refused_by_its_header(server, size):
    with raw_connection(server) as raw:
        raw.sendall(frame_header(size) + bytes(100))
        assert b"\x03\xf1the message is over 64 MiB" in raw.recv(200)  # 1009


def test_so_is_one_in_fragments(server):
    with pytest.raises(ConnectionClosed, match="1009"):
        ask(server, [bytes(1 << 20)] * 65)


def masked(opcode, payload=b"", **flags):
    return Frame(opcode, payload, **flags).serialize(mask=True)


@pytest.mark.parametrize("seed", range(8))
def test_a_message_may_be_cut_anywhere_and_have_pings_in_it(server, seed):
    rng = np.random.default_rng(seed)
    first, second = sorted(rng.integers(0, len(GOOD), 2))
    sent = (
        masked(Opcode.BINARY, GOOD[:first], fin=False)
        + masked(Opcode.PING, b"there?")
        + masked(Opcode.CONT, GOOD[first:second], fin=False)
        + masked(Opcode.PONG)
        + masked(Opcode.CONT, GOOD[second:])
        + masked(Opcode.CLOSE)
    )
    with raw_connection(server) as raw:
        for part in np.split(np.frombuffer(sent, np.uint8), sorted(rng.integers(0, len(sent), 40))):
            raw.sendall(part)
            time.sleep(0.001)  # so that it is read alone
        heard = read_to_end(raw)
    assert heard.startswith(b"\x8a\x06there?")
    assert unpackb(ask(server, GOOD))["actions"].tobytes() in heard
    assert heard.endswith(b"\x88\x02\x03\xe8")  # 1000


BAD_FRAMES = {
    "not masked": Frame(Opcode.BINARY, GOOD).serialize(mask=False),
    "compressed": b"\xc2\x80" + bytes(4),
    "unknown data": b"\x83\x80" + bytes(4),
    "unknown control": b"\x8b\x80" + bytes(4),
    "nothing to continue": masked(Opcode.CONT, GOOD),
    "begun twice": masked(Opcode.BINARY, fin=False) + masked(Opcode.BINARY, GOOD),
    "half a close code": b"\x88\x81" + bytes(5),
    "reserved close code": b"\x88\x82" + bytes(4) + struct.pack(">H", 1005),
    "ping in parts": b"\x09\x80" + bytes(4),
    "long ping": b"\x89\xfe\x00\x7e" + bytes(130),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_malformed_frame_is_a_protocol_error(server, name):
    with raw_connection(server) as raw:
        raw.sendall(BAD_FRAMES[name])
        assert read_to_end(raw) == b"\x88\x20\x03\xeaa WebSocket frame is malformed"  # 1002


def test_a_subprotocol_is_refused_with_an_answer(server):
    with pytest.raises(InvalidStatus, match="400"):
        connect(server.url, subprotocols=["chat"])
    assert "subprotocol" in server.log()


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
        with raw_connection(server) as endless:
            endless.sendall(masked(Opcode.BINARY, fin=False))
            with pytest.raises(ConnectionError):  # noqa: PT012
                for _ in range(100_000):
                    endless.sendall(masked(Opcode.CONT, fin=False) * 1000)
        assert idle._ws.ping().wait(30)
        idle.infer(SEEN)


def assert_asleep(server):
    def seconds_used():
        fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    before = seconds_used()
    time.sleep(0.5)
    assert seconds_used() - before < 0.1


def test_an_idle_server_sleeps(server, bystander):
    with raw_connection(server) as prompt, raw_connection(server) as stalled:
        prompt.sendall(masked(Opcode.PONG) * 10)
        stalled.sendall(frame_header(len(GOOD)))
        bystander()
        assert_asleep(server)


def test_so_does_one_that_has_run_out_of_descriptors(path):
    with serving(path) as server, server.openpi() as client:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (40, 40))
        with ExitStack() as stack:
            for _ in range(60):
                stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            assert_asleep(server)
            client.infer(SEEN)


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
