"""The `python -m tops.eval` command."""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import tops
from tops._library import SOLVERS
from tops.eval.evaluation import Evaluation, policy_loader, sampler_settings
from tops.eval.journal import Journal, fingerprint
from tops.eval.keeper import Film, Keeper
from tops.eval.libero import command as libero
from tops.eval.libero.video import video_name
from tops.eval.metaworld import MetaWorld
from tops.eval.options import Parser, UsageError, choose_tasks, count, seed
from tops.eval.policy import check_fit
from tops.eval.progress import with_progress
from tops.eval.pusht import PushT
from tops.eval.rollout import play_all, state_player
from tops.eval.simulator import Episode, Purpose, Simulator
from tops.eval.summary import Figures, summarise, table

SIMULATORS: dict[str, type[Simulator]] = {PushT.name: PushT, MetaWorld.name: MetaWorld}

_TITLES = {PushT.name: "Push-T", MetaWorld.name: "Meta-World", "libero": "LIBERO {suite}"}

# What a title says of each option that is not at its default.
_TITLE_PARTS = {
    "tasks": "chosen tasks",
    "wordings": "reworded by {.name}",
    "starts": "{} starts",
    "max_steps": "at most {} steps",
    "solver": "{} solver",
    "steps": "solver steps {}",
    "executed": "{} actions a chunk",
    "nearest": "no refusals",
    "seed": "seed {}",
}


def main(arguments: Sequence[str]) -> int:
    try:
        options = _parse(arguments)
        with _stdout_sent_to_stderr():
            results = _evaluate(options)
    except (UsageError, tops.Error, OSError, KeyboardInterrupt) as error:
        print(f"error: {str(error) or 'interrupted'}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    if options.json:
        print(json.dumps(results))
    else:
        print(table(results))
        if "server" in results:
            print("server {server}, actions executed a chunk {executed}".format(**results))
        else:
            line = "solver {solver}, steps {steps}, evaluations a chunk {evaluations}"
            print(line.format(**results))
    return 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("python -m tops.eval", "Run a policy in a public simulator.")
    add = parser.add_argument
    add("simulator", choices=[*SIMULATORS, "libero"])
    add("policy", metavar="POLICY", help="a policy file; for libero, also ws://HOST:PORT")
    add("--episodes", type=count, default=50, metavar="N", help="episodes a task (50)")
    add("--tasks", nargs="+", metavar="NAME", help="only these tasks (all)")
    add("--seed", type=seed, default=0, metavar="N", help="of the positions and the noise (0)")
    add("--solver", choices=SOLVERS, help="in place of the policy's own")
    add("--steps", type=count, metavar="N", help="solver steps, in place of the policy's own")
    add("--nearest", action="store_true", help="take the nearest task in place of a refusal")
    cpus = len(os.sched_getaffinity(0))
    add("--workers", type=count, default=cpus, metavar="N", help="processes (one a CPU)")
    add("--results", type=Path, metavar="FILE", help="keep each episode here, and resume from it")
    add("--json", action="store_true", help="print the results as one JSON object")
    only_libero = libero.add_options(parser)
    options = parser.parse(arguments)

    if options.simulator != "libero":
        for action in only_libero:
            if getattr(options, action.dest) != action.default:
                raise UsageError(f"{action.option_strings[0]} is only for libero")
    options.heading = _heading(parser, vars(options))
    return options


def _heading(parser: Parser, options: dict[str, Any]) -> Figures:
    changed = [name for name in _TITLE_PARTS if options[name] != parser.get_default(name)]
    parts = ", ".join(_TITLE_PARTS[name].format(options[name]) for name in changed)
    title = _TITLES[options["simulator"]].format(**options) + (f": {parts}" if parts else "")
    return {"title": title, "variant": any(name != "seed" for name in changed)}


def _prepare_on_state(options: argparse.Namespace) -> Evaluation:
    simulator = SIMULATORS[options.simulator]
    tasks = choose_tasks(options.tasks, simulator.instructions)
    load_policy = policy_loader(options)
    policy = load_policy()
    check_fit(policy, simulator)
    make_player = partial(state_player, load_policy, simulator)
    settings = sampler_settings(policy, options)
    return Evaluation(tasks, make_player, settings, {"policy": options.policy}, simulator.has_score)


def _evaluate(options: argparse.Namespace) -> Figures:
    evaluation = (libero.prepare if options.simulator == "libero" else _prepare_on_state)(options)
    settings = {"simulator": options.simulator, "seed": options.seed, **evaluation.settings}
    episodes = [
        Episode(Purpose.EVALUATION, options.seed, task, number)
        for task in evaluation.tasks
        for number in range(options.episodes)
    ]
    journal, keeper, files = Journal(), Keeper.of(options.policy), {}
    if options.results or keeper:
        files = {name: fingerprint(Path(path)) for name, path in evaluation.files.items()}
    if options.results:
        journal.keep_in(options.results, settings | files)
    left = [episode for episode in episodes if episode not in journal]
    played = with_progress(play_all(evaluation.make_player, left, options.workers), len(left))
    for outcome, episode in zip(played, left, strict=True):
        journal.add(episode, outcome)
    outcomes = [journal[episode] for episode in episodes]
    cost = fmean(outcome.cpu_seconds for outcome in outcomes)
    print(f"{cost:.2f} CPU seconds an episode", file=sys.stderr)
    results = settings | summarise(outcomes, evaluation.has_score)
    if keeper:
        extent = {"tasks": sorted(evaluation.tasks), "episodes": options.episodes}
        films = _films(episodes, journal, set(left), options.videos)
        try:
            path = keeper.keep(options.heading | results, settings | files | extent, films)
            print(f"kept for tops report in {path}", file=sys.stderr)
        except OSError as error:  # the results are still good
            print(f"warning: not kept for tops report: {error}", file=sys.stderr)
    return results


def _films(
    episodes: Sequence[Episode], journal: Journal, played: set[Episode], folder: Path | None
) -> list[Film]:
    """Each task's first episode, then each one's second."""
    return [
        Film(
            journal[episode],
            (folder or Path()) / video_name(episode, journal[episode]),
            is_new=folder is not None and episode in played,
        )
        for episode in sorted(episodes, key=lambda episode: episode.number)
    ]


@contextmanager
def _stdout_sent_to_stderr() -> Iterator[None]:
    """Keeps the simulators' banners out of the results, even those from C or from a worker."""
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(results, 1)
        os.close(results)
