"""Running a policy in a simulator, in one process or several."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache, partial

from tops import Error, InstructionError, ObservationError
from tops.eval.policy import Policy, instruction, observation
from tops.eval.simulator import Episode, Simulator, Step, Vector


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
    steps: int = 0
    instruction: str | None = None
    cpu_seconds: float = field(default=0.0, compare=False)


type Player = Callable[[Episode], Outcome]


def run_episode(
    task: str,
    text: str | None,
    state: Vector,
    act: Callable[[Vector], Vector],
    step: Callable[[Vector], Step],
    max_steps: int,
) -> Outcome:
    """From the first state until success, a refusal or the last step."""
    best = 0.0
    for done in range(max_steps):
        try:
            action = act(state)
        except InstructionError:
            return Outcome(task, Ending.REFUSED_INSTRUCTION, best, done, text)
        except ObservationError:
            return Outcome(task, Ending.REFUSED_OBSERVATION, best, done, text)
        state, success, score = step(action)
        best = max(best, score)
        if success:
            return Outcome(task, Ending.SUCCESS, best, done + 1, text)
    return Outcome(task, Ending.OUT_OF_STEPS, best, max_steps, text)


def roll_out(policy: Policy, simulator: Simulator, episode: Episode) -> Outcome:
    random = episode.random()
    first = simulator.reset(random)
    policy.reset(seed=int(random.integers(2**63)))
    text = instruction(policy, type(simulator), episode.task)

    def act(state: Vector) -> Vector:
        return policy.step(observation(policy, state), text)

    return run_episode(episode.task, text, first, act, simulator.step, simulator.max_steps)


def state_player(load_policy: Callable[[], Policy], simulator: type[Simulator]) -> Player:
    policy = load_policy()
    return lambda episode: roll_out(policy, _build(simulator, episode.task), episode)


def play_all(
    make_player: Callable[[], Player], episodes: Sequence[Episode], workers: int = 1
) -> Iterator[Outcome]:
    """The outcomes in order. With several workers, `make_player` is pickled and called in each."""
    workers = min(workers, len(episodes))
    if workers <= 1:
        yield from map(partial(_timed, make_player()), episodes)
        return
    # Spawn, because the threads of a loaded policy do not survive a fork.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (make_player,)) as pool:
        try:
            yield from pool.map(_work, episodes)
        except BrokenProcessPool as error:
            raise Error("a worker process died: try fewer with --workers") from error
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()  # the pool would first play the episodes that it has queued
            raise


def _timed(play: Player, episode: Episode) -> Outcome:
    start = time.process_time()
    outcome = play(episode)
    return replace(outcome, cpu_seconds=round(time.process_time() - start, 3))


@lru_cache(maxsize=1)  # building costs several episodes' time, and episodes come task by task
def _build(simulator: type[Simulator], task: str) -> Simulator:
    try:
        return simulator(task)
    except ModuleNotFoundError as error:
        raise Error(f"{error}: install it with pip install 'tops[{simulator.name}]'") from error
    except ImportError as error:
        raise Error(f"{simulator.name} is installed but does not load: {error}") from error


_worker_player: Player


def _start_worker(make_player: Callable[[], Player]) -> None:
    global _worker_player
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    _worker_player = make_player()


def _work(episode: Episode) -> Outcome:
    return _timed(_worker_player, episode)
