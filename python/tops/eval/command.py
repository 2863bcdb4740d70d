"""The `python -m tops.eval` command."""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import tops
from tops._library import SOLVERS
from tops.eval.metaworld import MetaWorld
from tops.eval.options import Parser, count, seed
from tops.eval.policy import check_fit
from tops.eval.progress import with_progress
from tops.eval.pusht import PushT
from tops.eval.rollout import roll_out_all
from tops.eval.simulator import Episode, Purpose, Simulator
from tops.eval.summary import Figures, summarise, table

SIMULATORS: dict[str, type[Simulator]] = {PushT.name: PushT, MetaWorld.name: MetaWorld}


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    try:
        with _stdout_sent_to_stderr():
            results = _evaluate(options)
    except (tops.Error, KeyboardInterrupt) as error:
        print(f"error: {str(error) or 'interrupted'}", file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps(results))
    else:
        print(table(results))
        print("solver {solver}, steps {steps}, evaluations a chunk {evaluations}".format(**results))
    return 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("python -m tops.eval", "Run a policy in a public simulator.")
    add = parser.add_argument
    add("simulator", choices=SIMULATORS)
    add("policy", metavar="POLICY", help="a policy file")
    add("--episodes", type=count, default=50, metavar="N", help="episodes a task (50)")
    add("--tasks", nargs="+", metavar="NAME", help="only these tasks (all)")
    add("--seed", type=seed, default=0, metavar="N", help="of the positions and the noise (0)")
    add("--solver", choices=SOLVERS, help="in place of the policy's own")
    add("--steps", type=count, metavar="N", help="solver steps, in place of the policy's own")
    cpus = len(os.sched_getaffinity(0))
    add("--workers", type=count, default=cpus, metavar="N", help="processes (one a CPU)")
    add("--json", action="store_true", help="print the results as one JSON object")
    options = parser.parse(arguments)

    known = SIMULATORS[options.simulator].instructions
    options.tasks = list(dict.fromkeys(options.tasks or known))  # a repeat would count twice
    for task in options.tasks:
        if task not in known:
            parser.error(f"unknown task {task}: choose from {', '.join(known)}")
    return options


def _evaluate(options: argparse.Namespace) -> Figures:
    simulator = SIMULATORS[options.simulator]
    load_policy = partial(tops.Policy, options.policy, solver=options.solver, steps=options.steps)
    policy = load_policy()
    check_fit(policy, simulator)
    episodes = [
        Episode(Purpose.EVALUATION, options.seed, task, number)
        for task in options.tasks
        for number in range(options.episodes)
    ]
    outcomes = roll_out_all(load_policy, simulator, episodes, options.workers)
    return {
        "simulator": simulator.name,
        "seed": options.seed,
        "solver": policy.solver,
        "steps": policy.steps,
        "evaluations": policy.evaluations,
        **summarise(list(with_progress(outcomes, len(episodes))), simulator.has_score),
    }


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
