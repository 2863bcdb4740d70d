"""Running a policy in a simulator, in one process or several."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from tops import Error, InstructionError, ObservationError
from tops.eval.policy import Policy, instruction, observation
from tops.eval.simulator import Episode, Simulator


class Ending(Enum):
    SUCCESS = auto()
    OUT_OF_STEPS = auto()
    REFUSED_OBSERVATION = auto()
    REFUSED_INSTRUCTION = auto()


@dataclass(frozen=True)
class Outcome:
    task: str
    ending: Ending
    score: float  # the best of the episode


def roll_out(policy: Policy, simulator: Simulator, episode: Episode) -> Outcome:
    random = episode.random()
    state = simulator.reset(random)
    policy.reset(seed=int(random.integers(2**63)))
    text = instruction(policy, type(simulator), episode.task)
    best = 0.0
    for _ in range(simulator.max_steps):
        try:
            action = policy.step(observation(policy, state), text)
        except InstructionError:
            return Outcome(episode.task, Ending.REFUSED_INSTRUCTION, best)
        except ObservationError:
            return Outcome(episode.task, Ending.REFUSED_OBSERVATION, best)
        state, success, score = simulator.step(action)
        best = max(best, score)
        if success:
            return Outcome(episode.task, Ending.SUCCESS, best)
    return Outcome(episode.task, Ending.OUT_OF_STEPS, best)


def roll_out_all(
    load_policy: Callable[[], Policy],
    simulator: type[Simulator],
    episodes: Sequence[Episode],
    workers: int = 1,
) -> Iterator[Outcome]:
    """The outcomes in order. With several workers, `load_policy` is pickled and called in each."""
    workers = min(workers, len(episodes))
    if workers == 1:
        policy = load_policy()
        for episode in episodes:
            yield roll_out(policy, _build(simulator, episode.task), episode)
        return
    # Spawn, because the threads of a loaded policy do not survive a fork.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (load_policy,)) as pool:
        try:
            yield from pool.map(_work, [simulator] * len(episodes), episodes)
        except BrokenProcessPool as error:
            raise Error("a worker process died: try fewer with --workers") from error


@lru_cache(maxsize=1)  # building costs several episodes' time, and episodes come task by task
def _build(simulator: type[Simulator], task: str) -> Simulator:
    try:
        return simulator(task)
    except ModuleNotFoundError as error:
        raise Error(f"{error}: install it with pip install 'tops[{simulator.name}]'") from error
    except ImportError as error:
        raise Error(f"{simulator.name} is installed but does not load: {error}") from error


_worker_policy: Policy


def _start_worker(load_policy: Callable[[], Policy]) -> None:
    global _worker_policy
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    _worker_policy = load_policy()


def _work(simulator: type[Simulator], episode: Episode) -> Outcome:
    return roll_out(_worker_policy, _build(simulator, episode.task), episode)
