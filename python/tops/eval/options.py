"""Command-line parsing that behaves like the `tops` command's."""

import argparse
import difflib
from collections.abc import Collection, Iterable, Sequence
from typing import NoReturn


class UsageError(Exception):
    """Wrong usage that shows only after parsing."""


class Parser(argparse.ArgumentParser):
    """Reports wrong usage in one line, with a suggestion for a mistyped option."""

    def __init__(self, prog: str | None = None, description: str | None = None) -> None:
        super().__init__(prog, description=description, allow_abbrev=False)

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        # Look first: argparse would take the mistyped option's value for a positional argument.
        for word in words:
            option = word.partition("=")[0]
            if option.startswith("--") and option not in (known := self._option_string_actions):
                self.error(f"unknown option {option}{_suggestion(option, known)}")
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\n")


def _suggestion(word: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f" (did you mean {nearest[0]}?)" if nearest else ""


def choose_tasks(wanted: Iterable[str] | None, known: Collection[str]) -> list[str]:
    tasks = list(dict.fromkeys(wanted or known))  # a repeat would count twice
    for task in tasks:
        if task not in known:
            raise UsageError(f"unknown task {task}: choose from {', '.join(known)}")
    return tasks


def count(text: str) -> int:
    return _whole_number(text, 1, 1_000_000)


def seed(text: str) -> int:
    return _whole_number(text, 0, 2**64 - 1)


def _whole_number(text: str, least: int, most: int) -> int:
    if not (text.isdecimal() and least <= int(text) <= most):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
    return int(text)
