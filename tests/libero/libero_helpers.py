"""The shared recordings, the command, and a stand-in for an openpi server."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from openpi_client import msgpack_numpy
from websockets.sync.server import serve

DATA = Path(__file__).parents[3] / "shared/data/libero_goal"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="needs the LIBERO-Goal demonstrations")

STOVE = "turn_on_the_stove"
STOVE_EPISODE = 100
CAMERA_KEYS = ["observation.images.agentview_rgb", "observation.images.eye_in_hand_rgb"]


def recording(episode):
    """Its states (21) and its actions."""
    import pyarrow.parquet  # after libtops, which needs a newer libstdc++ than this would load

    path = DATA / f"data/chunk-000/episode_{episode:06}.parquet"
    table = pyarrow.parquet.read_table(path)
    return (np.array(table[key].to_pylist()) for key in ("observation.state", "action"))


def footage(episode, key):
    return decode(DATA / f"videos/chunk-000/{key}/episode_{episode:06}.mp4", 128, 128)


def decode(path, height, width):
    command = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.run(command, capture_output=True, check=True).stdout
    return np.frombuffer(pixels, np.uint8).reshape(-1, height, width, 3)


def difference(one, other):
    """Of a typical pixel, so that objects placed a little differently do not count."""
    return np.median(np.abs(one.astype(int) - other).mean(axis=-1))


def evaluate(policy, *options, **environment):
    words = ["libero", policy, "--tasks", STOVE, "--episodes", 1, "--workers", 1, *options]
    command = [sys.executable, "-m", "tops.eval", *map(str, words)]
    return subprocess.run(
        command, env=os.environ | environment, input="", capture_output=True, text=True
    )


def results(policy, *options, **environment):
    done = evaluate(policy, "--json", *options, **environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def server(answer, key=None):
    """Yields its address, and a list of the requests of each connection that made any."""
    connections = []

    def check_key(socket, request):
        if key and request.headers.get("Authorization") != f"Api-Key {key}":
            return socket.respond(401, "no")

    def handle(socket):
        socket.send(msgpack_numpy.packb({}))
        requests = []
        for message in socket:
            if not requests:
                connections.append(requests)
            requests.append(msgpack_numpy.unpackb(message))
            reply = answer(requests)
            if reply is None:
                return
            socket.send(reply if isinstance(reply, str) else msgpack_numpy.packb(reply))

    with serve(handle, "127.0.0.1", 0, process_request=check_key, max_size=None) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{running.socket.getsockname()[1]}", connections
