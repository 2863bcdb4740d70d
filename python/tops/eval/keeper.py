"""Leaving an evaluation in its policy's run, for `tops report`. docs/report.md has the format."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from tops.eval.rollout import Ending, Outcome
from tops.eval.summary import Figures

MOST_VIDEOS = 12  # as many as a report shows


@dataclass(frozen=True)
class Film:
    outcome: Outcome
    path: Path
    is_new: bool  # made by this command; another file of that name may show anything


@dataclass(frozen=True)
class Keeper:
    folder: Path
    checksum: str  # of the policy

    @classmethod
    def of(cls, policy: str) -> Self | None:
        """None unless `policy` is a run's folder or that folder's policy file."""
        path = Path(policy)
        run = path.parent if path.name == "policy.safetensors" and not path.is_dir() else path
        try:
            if json.loads((run / "config.json").read_bytes())["format"] != "tops-run":
                return None
            with (run / "policy.safetensors").open("rb") as file:
                length = min(int.from_bytes(file.read(8), "little"), os.path.getsize(file.name))
                checksum = json.loads(file.read(length))["__metadata__"]["checksum"]
        except (OSError, ValueError, LookupError, TypeError):
            return None  # loading the policy says what is wrong with it, if anything is
        return cls(run / "evaluations", checksum)

    def keep(self, results: Figures, identity: Figures, films: Sequence[Film]) -> Path:
        """`identity` is all that decides the results, so only a repeat replaces an evaluation."""
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        name = f"{results['simulator']}-{digest[:12]}"
        head = {"format": "tops-evaluation", "version": 1, "policy": self.checksum}
        text = json.dumps(head | results | {"videos": self._keep_films(name, films)}, indent=2)
        path = self.folder / f"{name}.json"
        _replace(path, lambda temporary: temporary.write_text(text + "\n"))
        return path

    def _keep_films(self, name: str, films: Sequence[Film]) -> list[Figures]:
        """The first that there are, whatever their endings. A repeat keeps those it had."""
        videos: list[Figures] = []
        for film in films:
            if len(videos) == MOST_VIDEOS:
                break
            file, outcome = f"{name}/{film.path.name}", film.outcome
            if film.is_new:
                _replace(self.folder / file, partial(shutil.copyfile, film.path))
            if (self.folder / file).exists():
                about = {"task": outcome.task, "instruction": outcome.instruction}
                videos.append({"file": file, **about, "success": outcome.ending is Ending.SUCCESS})
        return videos


def _replace(path: Path, write: Callable[[Path], object]) -> None:
    """So that a report never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        write(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
