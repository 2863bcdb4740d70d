"""Running `tops`, and small worlds for it to learn."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
from writers import write_hdf5

SHARED = Path(__file__).parents[3] / "shared/data"

# The `tops` on the path has sanitizers. Tests that need it to learn something use the fast one.
FAST = Path(os.environ["TOPS_LIBRARY"]).with_name("tops")

TASKS = {"go to the target": 1, "go away from the target": -1}


def run(*arguments, program="tops", **options):
    command = [program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def tops(*arguments, program="tops"):
    result = run(*arguments, "--json", program=program)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def fails(*arguments, status=1, **options):
    """Returns the message."""
    result = run(*arguments, **options)
    assert result.returncode == status, result.stderr
    last = result.stderr.splitlines()[-1]
    assert last.startswith("tops: "), result.stderr  # and not a sanitizer's report
    return last


def train(*arguments, out, steps=4, batch=8, program="tops"):
    options = ["--steps", steps, "--batch", batch, "--out", out]
    return Path(tops("train", *arguments, *options, program=program)["policy"])


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def picture(target, size=(24, 32)):
    """A bright spot at the target, which lies within 100 of the middle."""
    rows, columns = (np.linspace(-130, 130, n) for n in size)
    spot = np.exp(-((rows[:, None] - target[1]) ** 2 + (columns - target[0]) ** 2) / 600)
    return (spot[..., None] * [255, 120, 0] + [0, 0, 60]).astype(np.uint8)


def reaching(count, sign=1, seed=0, frames=24, camera=False):
    """A hand follows position targets, 12 units a tick at most, to a target or its mirror image."""
    rng, episodes = np.random.default_rng(seed), []
    for _ in range(count):
        hand, target = rng.uniform(-100, 100, (2, 2))
        hands, actions = [], []
        for _ in range(frames):
            hands.append(hand)
            hand = hand + np.clip((sign * target - hand) / 3, -12, 12)
            actions.append(hand)
        seen = {"front_image": picture(target)} if camera else {"target": target}
        episodes.append(
            {"hand": np.array(hands), "action": np.array(actions)}
            | {key: np.stack([value] * frames) for key, value in seen.items()}
        )
    return episodes


def write_tasks(folder, count, tasks=TASKS, **options):
    return [
        write_hdf5(
            folder / f"{seed}.hdf5", reaching(count, sign, seed, **options), task=task, fps=10
        )
        for seed, (task, sign) in enumerate(tasks.items())
    ]


def final_miss(policy, instruction, sign, see=lambda target: {"target": target}):
    """How far from where it should be the hand ends, as a mean over new episodes."""
    rng, misses = np.random.default_rng(99), []
    for _ in range(12):
        hand, target = rng.uniform(-80, 80, (2, 2))
        policy.reset()
        for _ in range(32):
            hand = policy.step({"hand": hand} | see(target), instruction)
        misses.append(np.linalg.norm(hand - sign * target))
    return np.mean(misses)
