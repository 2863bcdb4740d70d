"""The options of `python -m tops.eval libero`."""

import argparse
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tops import Error
from tops.eval.evaluation import Evaluation, policy_loader, sampler_settings
from tops.eval.libero import package
from tops.eval.libero.local import LocalActor
from tops.eval.libero.player import LiberoPlayer, Rules
from tops.eval.libero.remote import EXECUTED, RemoteActor
from tops.eval.libero.video import find_ffmpeg
from tops.eval.options import Parser, UsageError, choose_tasks, count
from tops.eval.wordings import read_wordings


def add_options(parser: Parser) -> list[argparse.Action]:
    add = parser.add_argument_group("libero only").add_argument
    return [
        add("--suite", type=_suite, choices=package.MAX_STEPS, default="goal", help="(goal)"),
        add("--starts", choices=("fixed", "random"), default="fixed", help="first states (fixed)"),
        add("--max-steps", type=count, metavar="N", help="an episode (the suite's standard)"),
        add("--wordings", type=Path, metavar="FILE", help="a table of reworded instructions"),
        add("--videos", type=Path, metavar="FOLDER", help="film each episode"),
        add("--executed", type=count, metavar="N", help="actions played from each chunk"),
    ]


def prepare(options: argparse.Namespace) -> Evaluation:
    """Finds whatever is wrong before the first worker starts."""
    is_remote = "://" in options.policy
    _check_usage(options, is_remote)
    instructions = package.instructions(options.suite)
    tasks = choose_tasks(options.tasks, instructions)
    max_steps = options.max_steps or package.MAX_STEPS[options.suite]
    settings = {"suite": options.suite, "starts": options.starts, "max_steps": max_steps}
    files: dict[str, str | Path] = {}

    wordings = {task: [sentence] for task, sentence in instructions.items()}
    settings["reworded"] = options.wordings is not None
    if options.wordings:
        files["wordings"] = options.wordings
        wordings = read_wordings(options.wordings, instructions)
        if missing := [task for task in tasks if task not in wordings]:
            raise Error(
                f"{options.wordings} has no wording of {missing[0]}: add one, or use --tasks"
            )

    make_actor: Callable[[], LocalActor | RemoteActor]
    if is_remote:
        executed = options.executed or EXECUTED
        make_actor = partial(RemoteActor, options.policy, executed)
        with make_actor().connection() as client:
            # So that a resumed evaluation does not go on with another policy at the same address.
            about = hashlib.sha256(repr(client.get_server_metadata()).encode()).hexdigest()[:16]
        settings |= {"server": options.policy, "server_fingerprint": about, "executed": executed}
    else:
        files["policy"] = options.policy
        make_actor = partial(LocalActor, policy_loader(options), options.executed)
        actor = make_actor()
        settings |= sampler_settings(actor.policy, options) | {"executed": actor.executed}

    if options.videos:
        find_ffmpeg()
        options.videos.mkdir(parents=True, exist_ok=True)
    package.environment_class()  # so that the assets are fetched once, not by every worker
    rules = Rules(options.suite, options.starts == "fixed", max_steps, wordings, options.videos)
    return Evaluation(tasks, partial(LiberoPlayer, make_actor, rules), settings, files)


def _suite(name: str) -> str:
    return name.removeprefix("libero_")


def _check_usage(options: argparse.Namespace, is_remote: bool) -> None:
    if options.starts == "fixed" and options.episodes > package.FIXED_STARTS:
        raise UsageError(
            f"a task has {package.FIXED_STARTS} fixed initial states: for more, use --starts random"
        )
    if is_remote and not options.policy.startswith(("ws://", "wss://")):
        raise UsageError(f"a server's address is ws://HOST:PORT, not {options.policy}")
    if is_remote and (options.solver or options.steps or options.nearest):
        raise UsageError("--solver, --steps and --nearest are the server's to choose")
