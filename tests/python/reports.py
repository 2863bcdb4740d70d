"""Runs and evaluations for a report to show."""

import json
import re

from command import FAST, train
from safetensors import safe_open

from tops.eval.intervals import wilson_interval


def quick_run(*arguments, out, steps=8):
    options = ["--text-model", "none", "--threads", 1]
    return train(*arguments, *options, out=out, steps=steps, program=FAST).parent


def checksum(run):
    with safe_open(run / "policy.safetensors", "np") as file:
        return file.metadata()["checksum"]


def score(successes, episodes):
    figures = {"success": successes / episodes, "interval": wilson_interval(successes, episodes)}
    return figures | {"episodes": episodes, "successes": successes}


def write_evaluation(run, name, by_task, each=10, **changes):
    """`by_task` has each task's successes."""
    head = {"format": "tops-evaluation", "version": 1, "policy": checksum(run), "title": name}
    rows = [{"task": task} | score(successes, each) for task, successes in by_task.items()]
    whole = score(sum(by_task.values()), each * len(by_task)) | {"tasks": rows}
    (run / "evaluations").mkdir(exist_ok=True)
    (run / f"evaluations/{name}.json").write_text(json.dumps(head | whole | changes))


def shown(page):
    """The data of each run on a page."""
    (data,) = re.findall(r'type="application/json">(.*?)</script>', page.read_text(), re.DOTALL)
    return json.loads(data)["runs"]
