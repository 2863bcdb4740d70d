"""Playing LIBERO's episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tops.eval.libero.cameras import FRONT, WRIST, Picture
from tops.eval.libero.local import LocalActor
from tops.eval.libero.remote import RemoteActor
from tops.eval.libero.video import video_name, write_video
from tops.eval.libero.world import FPS, World
from tops.eval.rollout import Outcome, run_episode
from tops.eval.simulator import Episode, Step, Vector
from tops.eval.wordings import wording_for

_VIDEO_SIDE = 256
_VIDEO_STRIDE = 2  # ticks a frame, since drawing costs far more than all else


@dataclass(frozen=True)
class Rules:
    suite: str
    has_fixed_starts: bool
    max_steps: int
    wordings: Mapping[str, Sequence[str]]  # by task
    videos: Path | None


class LiberoPlayer:
    def __init__(self, make_actor: Callable[[], LocalActor | RemoteActor], rules: Rules) -> None:
        self._actor, self._rules = make_actor(), rules
        self._world: World | None = None

    def __call__(self, episode: Episode) -> Outcome:
        rules, world, random = self._rules, self._world_for(episode.task), episode.random()
        first = world.reset(random, episode.number if rules.has_fixed_starts else None)
        text = wording_for(episode, rules.wordings[episode.task])
        frames: list[Picture] = []
        steps = 0

        def film() -> None:
            if rules.videos:
                views = [world.cameras.picture(camera, _VIDEO_SIDE) for camera in (FRONT, WRIST)]
                frames.append(np.hstack(views)[::-1])

        def step(action: Vector) -> Step:
            nonlocal steps
            if steps % _VIDEO_STRIDE == 0:
                film()
            steps += 1
            return world.step(action)

        with self._actor.episode(world.cameras, text, int(random.integers(2**63))) as act:
            outcome = run_episode(episode.task, text, first, act, step, rules.max_steps)
        if rules.videos:
            film()
            write_video(rules.videos / video_name(episode, outcome), frames, FPS / _VIDEO_STRIDE)
        return outcome

    def _world_for(self, task: str) -> World:
        """Building one takes seconds, and episodes come task by task."""
        if self._world is None or self._world.task != task:
            if self._world:
                self._world.close()
            self._world = World(self._rules.suite, task)
        return self._world
