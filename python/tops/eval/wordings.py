"""Reworded instructions, from a table like the one that `tops train --wordings` takes."""

import codecs
import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tops import Error
from tops.eval.simulator import Episode

_TASK_TITLES = ("task", "tasks", "original")
_WORDING_TITLES = ("wording", "wordings", "paraphrase", "paraphrases", "instruction", "text")

type Row = tuple[int, list[str]]  # its line and its cells


def read_wordings(path: Path, instructions: Mapping[str, str]) -> dict[str, list[str]]:
    """By task name. A row names its task so, or by its sentence, which tasks may share."""
    tasks: dict[str, set[str]] = {}
    for task, sentence in instructions.items():
        for name in (task, sentence):
            tasks.setdefault(_words(name), set()).add(task)
    rows, task_column, wording_column, width = _find_table(path, tasks)
    wordings: dict[str, list[str]] = {}
    for line, cells in rows:
        if any(cells[width:]):
            raise Error(f"{path}, line {line}: too many cells: put the wording in quotes")
        if any("\n" in cell for cell in cells[: max(task_column, wording_column) + 1]):
            raise Error(f"{path}, line {line}: a cell has several lines: is a quote left open?")
        cells += [""] * width
        name, wording = cells[task_column], cells[wording_column]
        if _words(name) not in tasks:
            example = next(iter(instructions.values()))
            raise Error(f"{path}, line {line}: {name!r} is not a task here, as {example!r} is")
        if not wording:
            raise Error(f"{path}, line {line}: there is no wording")
        for task in tasks[_words(name)]:
            wordings.setdefault(task, []).append(wording)
    return wordings


def wording_for(episode: Episode, wordings: Sequence[str]) -> str:
    """Each in turn, but shuffled: files tend to list one kind of rewording first."""
    order = replace(episode, number=0).random().spawn(1)[0].permutation(len(wordings))
    return wordings[int(order[episode.number % len(wordings)])]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _find_table(path: Path, tasks: Mapping[str, set[str]]) -> tuple[list[Row], int, int, int]:
    """The rows, the columns of the task and of the wording, and the number of columns."""
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise Error(f"{path} is not UTF-8 at byte {error.start}: save it as UTF-8") from None
    readings = [_rows(path, text, delimiter) for delimiter in ",;\t|"]
    for rows in readings:
        for index, (_, cells) in enumerate(rows):
            titles = [_words(cell) for cell in cells]
            task = [titles.index(title) for title in _TASK_TITLES if title in titles]
            wording = [titles.index(title) for title in _WORDING_TITLES if title in titles]
            if task and wording:
                return rows[index + 1 :], task[0], wording[0], len(titles)
    for rows in readings:
        if rows and _words(rows[0][1][0]) in tasks:
            return rows, 0, 1, 2
    raise Error(f"{path} needs the header task,wording, or a known task in its first cell")


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise Error(f"{path}, line {reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells)]
