"""Runs tests/tools/dump_dataset.c, found on PATH, and returns what a format's reader gave."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run_reader(path, out, key, episodes, *options):
    requests = [part for episode in episodes for part in (key, episode)]
    command = ["dump_dataset", *map(str, [*options, path, out, *requests])]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)


def parse(result):
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return json.loads(result.stdout)


def about(path):
    return parse(run_reader(path, "/dev/null", None, []))


def roles(path):
    return {key: field["role"] for key, field in about(path)["fields"].items()}


def read(path, key, episodes, threads=1):
    """Those episodes of a key, end to end. Each thread reads them all, and they must agree."""
    with tempfile.TemporaryDirectory() as folder:
        result = run_reader(path, f"{folder}/out", key, episodes, "--threads", threads)
        field = parse(result)["fields"][key]
        [data] = {Path(f"{folder}/out.{thread}").read_bytes() for thread in range(threads)}
    kind = np.uint8 if field["role"] == "camera" else np.float32
    return np.frombuffer(data, kind).reshape(-1, *field["shape"])


def assert_fails(path, *phrases, key=None, episodes=()):
    result = run_reader(path, "/dev/null", key, episodes)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    for phrase in phrases:
        assert phrase in result.stderr, result.stderr


def peak_megabytes(path, key, episode):
    """The most memory in use while an episode is read, sampled as its frames arrive."""
    command = ["dump_dataset", path, "/dev/stdout", key, str(episode)]
    environment = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        while process.stdout.read(1 << 20):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
    assert (process.returncode, peak > 0) == (0, True)
    return peak / 1024
