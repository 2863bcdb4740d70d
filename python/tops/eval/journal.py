"""Finished episodes, kept in a file so that an evaluation can resume."""

import fcntl
import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from tops import Error
from tops.eval.rollout import Ending, Outcome
from tops.eval.simulator import Episode


class Journal:
    """The file has the settings on its first line and an episode on each other, all as JSON."""

    def __init__(self) -> None:
        self._outcomes: dict[tuple[str, int], Outcome] = {}
        self._file: BinaryIO | None = None

    def __contains__(self, episode: Episode) -> bool:
        return (episode.task, episode.number) in self._outcomes

    def __getitem__(self, episode: Episode) -> Outcome:
        return self._outcomes[episode.task, episode.number]

    def keep_in(self, path: Path, settings: dict[str, Any]) -> None:
        """Takes up the episodes that the file holds, if they were run with these settings."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = file = path.open("a+b", buffering=0)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error(f"another evaluation is writing {path}") from None
        file.seek(0)
        content = file.read()
        if not content:
            self._write({"settings": settings})
            return
        *lines, unfinished = content.split(b"\n")
        try:
            recorded = dict(json.loads(lines[0])["settings"])
            for line in filter(bytes.strip, lines[1:]):
                record = dict(json.loads(line))
                number, ending = record.pop("episode"), Ending[record.pop("ending").upper()]
                self._outcomes[record["task"], number] = Outcome(ending=ending, **record)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Error(f"{path} is not an evaluation's results: name a new file") from None
        for key in settings | recorded:
            if (then := recorded.get(key)) != (now := settings.get(key)):
                raise Error(f"{path} was made with {key} {then}, not {now}: name a new file")
        os.truncate(path, len(content) - len(unfinished))  # what a killed run left half written

    def add(self, episode: Episode, outcome: Outcome) -> None:
        self._outcomes[episode.task, episode.number] = outcome
        ending = outcome.ending.name.lower()
        self._write({"episode": episode.number, **asdict(outcome), "ending": ending})

    def _write(self, record: dict[str, Any]) -> None:
        if self._file:
            self._file.write(json.dumps(record).encode() + b"\n")


def fingerprint(path: Path) -> str:
    """Of a file, or of a run's policy."""
    with (path / "policy.safetensors" if path.is_dir() else path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
