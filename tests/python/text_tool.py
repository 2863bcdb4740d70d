"""Runs tests/tools/text_tool.c, found on PATH."""

import json
import os
import subprocess

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = ("config.json", "vocab.txt", "model.safetensors")


class Failure(Exception):
    pass


def text_tool(*words, given=None, **variables):
    """A variable of None is taken out of the environment."""
    environment = {k: str(v) for k, v in {**os.environ, **variables}.items() if v is not None}
    done = subprocess.run(
        ["text_tool", *map(str, words)],
        input=json.dumps(given),
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 1 and done.stderr.count("\n") == 1:  # more is a sanitizer's report
        raise Failure(done.stderr)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def link_model(folder):
    """Makes a folder that holds the model, as links that a test may replace."""
    folder.mkdir()
    for name in MODEL_FILES:
        (folder / name).symlink_to(text_tool("hub", MODEL, name)[0])
    return folder


def replace_file(path, contents):
    path.unlink()
    path.write_bytes(contents)
