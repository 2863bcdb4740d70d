import json
import subprocess

import pytest
from libero_helpers import DATA, STOVE

from tops.eval.libero.world import World


@pytest.fixture(scope="session")
def world():
    return World("goal", STOVE)


@pytest.fixture(scope="session")
def policy_path(tmp_path_factory):
    """Hardly trained, but its actions depend on its pictures."""
    folder = tmp_path_factory.mktemp("policy")
    data = first_episodes(folder / "data", 4)
    options = (
        "--state observation.state[0:6,12:14] --orientation upside-down --action-shift 1 --fps 20 "
        "--steps 30 --batch 8 --threads 1 --text-model none"
    )
    places = ["--cache", folder / "cache", "--out", folder / "run"]
    task = ["--task", "turn on the stove"]
    subprocess.run(["tops", "train", data, *options.split(), *task, *places], check=True)
    return folder / "run"


def first_episodes(folder, count):
    """A dataset of their own, since training would decode every video of the whole."""
    (folder / "meta").mkdir(parents=True)
    for name in ("data", "videos", "meta/tasks.jsonl"):
        (folder / name).symlink_to(DATA / name)
    episodes = (DATA / "meta/episodes.jsonl").read_text().splitlines()[:count]
    (folder / "meta/episodes.jsonl").write_text("\n".join(episodes))
    info = json.loads((DATA / "meta/info.json").read_text())
    info["total_episodes"] = count
    info["total_frames"] = sum(json.loads(episode)["length"] for episode in episodes)
    (folder / "meta/info.json").write_text(json.dumps(info))
    return folder
