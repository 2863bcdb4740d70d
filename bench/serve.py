"""What `tops serve` adds to a policy call, beside a Python server, and how it bears many clients.

    ./run python bench/serve.py [--seconds S] [--requests N]

It exits with 1 if a target is missed.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from openpi_client.msgpack_numpy import packb, unpackb
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from websockets.asyncio.server import ServerConnection, serve
from websockets.frames import Frame, Opcode

from timing import ROUNDS
from tops import Policy

type Message = dict[str, Any]

CAMERAS = {"agentview_rgb": "observation/image", "eye_in_hand_rgb": "observation/wrist_image"}
OPENPI_KEYS = CAMERAS | {"state": "observation/state"}
TICK_SECONDS = 0.02  # of a control loop at 50 Hz, between which every core falls asleep
MOST_ADDED_MS, CONNECTIONS, DROPPED_SHARE, MOST_GROWTH = 0.5, 64, 0.01, 0.05


def make_policy(folder: Path) -> Path:
    """Of LIBERO's shape. What it has learned does not change its speed."""
    rng = np.random.default_rng(0)
    with h5py.File(folder / "data.hdf5", "w") as file:
        for demo in "data/demo_0", "data/demo_1":
            file[f"{demo}/actions"] = rng.standard_normal((20, 7))
            file[f"{demo}/obs/state"] = rng.standard_normal((20, 8))
            for camera in CAMERAS:
                file[f"{demo}/obs/{camera}"] = rng.integers(0, 256, (20, 128, 128, 3), np.uint8)
    command = "tops train data.hdf5 --steps 4 --batch 8 --orientation upside-down --out run"
    environment = os.environ | {"TOPS_CACHE": str(folder)}
    subprocess.run(command.split(), cwd=folder, env=environment, check=True, capture_output=True)
    return folder / "run"


def observation(rng: np.random.Generator, side: int) -> Message:
    pictures = {camera: rng.integers(0, 256, (side, side, 3), np.uint8) for camera in CAMERAS}
    return pictures | {"state": rng.uniform(-1, 1, 8)}


async def serve_in_python(path: str) -> None:
    """The peer: the same policy and protocol behind `websockets`, without compression."""
    policy = Policy(path)

    async def converse(client: ServerConnection) -> None:
        await client.send(packb({}))
        async for message in client:
            seen = unpackb(message)
            began = time.perf_counter()
            actions = policy.predict(seen)
            timing = {"infer_ms": 1000 * (time.perf_counter() - began)}
            await client.send(packb({"actions": actions, "policy_timing": timing}))

    async with serve(
        converse, "127.0.0.1", 0, compression=None, max_size=None, ping_interval=None
    ) as server:
        print(json.dumps({"port": server.sockets[0].getsockname()[1]}), flush=True)
        await server.serve_forever()


@contextmanager
def running(*command: object) -> Iterator[tuple[int, int]]:
    """Gives the server's port and process."""
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            yield json.loads(process.stdout.readline())["port"], process.pid
        finally:
            process.kill()


def framed(seen: Message) -> bytes:
    return Frame(Opcode.BINARY, packb(seen)).serialize(mask=True)


class BareClient:
    """Sends frames that were packed and masked beforehand, so it adds almost no time itself."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(
            b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
        )
        while self.stream.readline().strip():
            pass
        self.receive()

    def receive(self) -> Message:
        _, size = self.stream.read(2)
        if size == 126:  # it follows in two bytes, and no reply here needs eight
            size = int.from_bytes(self.stream.read(2))
        reply: Message = unpackb(self.stream.read(size))
        return reply

    def ask(self, frame: bytes) -> Message:
        self.socket.sendall(frame)
        return self.receive()

    def close(self) -> None:
        self.stream.close()
        self.socket.close()


def time_calls(ask: Callable[[], Message], seconds: float, pause: float = 0) -> list[list[float]]:
    """For each, in milliseconds: what the round trip added, and what the server calls the policy's.

    Ours counts the C call as the policy's. The peer counts `Policy.predict`, which is that call and
    its binding, so the comparison leans its way.
    """
    times = []
    end = time.perf_counter() + seconds
    while (began := time.perf_counter()) < end:
        reply = ask()
        whole, own = 1000 * (time.perf_counter() - began), reply["policy_timing"]["infer_ms"]
        times.append([whole - own, own])
        if pause:
            time.sleep(pause)
    return times


def time_round_trips(path: Path, seconds: float) -> bool:
    seen = observation(np.random.default_rng(1), 224)
    as_libero = {OPENPI_KEYS[key]: value for key, value in seen.items()}
    tops = ["tops", "serve", path, "--port", 0, "--json"]
    servers: dict[str, tuple[list[object], Message]] = {
        "tops": (tops, seen),
        "tops --map libero (turns the pictures)": ([*tops, "--map", "libero"], as_libero),
        "Python websockets": ([sys.executable, __file__, "--peer", path], seen),
    }
    times: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    with ExitStack() as stack:
        ports = {name: stack.enter_context(running(*servers[name][0]))[0] for name in servers}
        for _ in range(ROUNDS):
            for name, (_, sent) in servers.items():
                with closing(BareClient(ports[name])) as bare:
                    ask = partial(bare.ask, framed(sent))
                    times["a bare socket", name] += time_calls(ask, seconds)
                    times["a bare socket, 50 Hz", name] += time_calls(ask, seconds, TICK_SECONDS)
                client = WebsocketClientPolicy("127.0.0.1", ports[name])
                times["openpi-client", name] += time_calls(partial(client.infer, sent), seconds)
                client._ws.close()

    print(
        f"{'Added, in ms, with two 224 x 224 pictures':62} {'median':>7} {'p99':>7} {'policy':>7}"
    )
    added = {}
    for (source, name), rows in sorted(times.items()):
        (added[source, name], own), (p99, _) = np.percentile(rows, [50, 99], axis=0)
        print(f"  {source:21} {name:38} {added[source, name]:7.3f} {p99:7.3f} {own:7.3f}")
    ours, peer = (added["a bare socket", name] for name in ("tops", "Python websockets"))
    met = bool(ours <= min(MOST_ADDED_MS, peer / 2))
    print(f"  from a bare socket, {ours / peer:.2f} of Python's")
    print(f"  target {MOST_ADDED_MS} ms, and half of Python's: {'met' if met else 'MISSED'}")
    return met


def resident_mib(process: int) -> float:
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def soak(path: Path, requests: int) -> bool:
    policy, rng = Policy(path), np.random.default_rng(2)
    observations = [observation(rng, 64) for _ in range(256)]
    cases = [(framed(seen), policy.predict(seen)) for seen in observations]
    memory: list[tuple[float, float]] = []  # when, and how much

    def converse(port: int, process: int, seed: int) -> tuple[int, int, int]:
        """Counts the answers, the wrong ones, and the connections dropped."""
        rng, client = np.random.default_rng(seed), BareClient(port)
        answered = wrong = dropped = 0
        while answered * CONNECTIONS < requests:
            frame, expected = cases[rng.integers(len(cases))]
            if rng.random() < DROPPED_SHARE:  # within the message, or while it is being answered
                client.socket.sendall(frame[: rng.choice([rng.integers(len(frame)), len(frame)])])
                client.close()
                client, dropped = BareClient(port), dropped + 1
                continue
            wrong += not np.array_equal(client.ask(frame)["actions"], expected)
            answered += 1
            if answered % 10 == 1:
                memory.append((time.monotonic(), resident_mib(process)))
        client.close()
        return answered, wrong, dropped

    with (
        running("tops", "serve", path, "--port", 0, "--json") as server,
        ThreadPoolExecutor(CONNECTIONS) as pool,
    ):
        counts = list(pool.map(partial(converse, *server), range(CONNECTIONS)))
    answered, wrong, dropped = np.sum(counts, axis=0)
    fifths = [np.median(part[:, 1]) for part in np.array_split(np.array(sorted(memory)), 5)]
    met = bool(wrong == 0 and fifths[-1] <= fifths[1] * (1 + MOST_GROWTH))
    print(f"\n{answered} answers over {CONNECTIONS} connections, {dropped} dropped: {wrong} wrong")
    print("  resident MiB in each fifth of the run:", *(f"{size:.1f}" for size in fifths))
    print(f"  target none wrong, and flat memory: {'met' if met else 'MISSED'}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description="Times `tops serve`, and loads it.")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each timing; 0 for none")
    parser.add_argument("--requests", type=int, default=100_000, help="0 for none")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        return asyncio.run(serve_in_python(arguments.peer))
    with tempfile.TemporaryDirectory() as folder:
        path = make_policy(Path(folder))
        fast = not arguments.seconds or time_round_trips(path, arguments.seconds)
        sound = not arguments.requests or soak(path, arguments.requests)
    sys.exit(0 if fast and sound else 1)


if __name__ == "__main__":
    main()
