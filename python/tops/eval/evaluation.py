"""What the command's options come to, for any simulator."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tops
from tops.eval.rollout import Player
from tops.eval.summary import Figures


@dataclass(frozen=True)
class Evaluation:
    tasks: list[str]
    make_player: Callable[[], Player]
    settings: Figures  # reported with the results
    files: dict[str, str | Path]  # whose contents, with the settings, decide each outcome
    has_score: bool = False


def policy_loader(options: argparse.Namespace) -> Callable[[], tops.Policy]:
    sampler = {"solver": options.solver, "steps": options.steps}
    return partial(tops.Policy, options.policy, nearest=options.nearest, **sampler)


def sampler_settings(policy: tops.Policy, options: argparse.Namespace) -> Figures:
    return {
        "solver": policy.solver,
        "steps": policy.steps,
        "evaluations": policy.evaluations,
        "nearest": options.nearest,
    }
