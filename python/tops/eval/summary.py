"""The figures of an evaluation, as JSON values and as a table."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from tops.eval.intervals import mean_interval, wilson_interval
from tops.eval.rollout import Ending, Outcome

type Figures = dict[str, Any]


def summarise(outcomes: Sequence[Outcome], has_score: bool) -> Figures:
    """The figures over all episodes, with each task's own under "tasks"."""
    by_task: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        by_task.setdefault(outcome.task, []).append(outcome)
    tasks = [{"task": task, **_figures(own, has_score)} for task, own in by_task.items()]
    return {**_figures(outcomes, has_score), "tasks": tasks}


def table(summary: Figures) -> str:
    tasks = summary["tasks"]
    rows = [_row(figures["task"], figures) for figures in tasks]
    if len(tasks) > 1:
        rows.append(_row("all", summary))
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in lines
    )


def _figures(outcomes: Sequence[Outcome], has_score: bool) -> Figures:
    endings = Counter(outcome.ending for outcome in outcomes)
    episodes, successes = len(outcomes), endings[Ending.SUCCESS]
    figures: Figures = {
        # Refused instructions stay in the denominator, so that refusing never raises the rate.
        "success": successes / episodes,
        "interval": wilson_interval(successes, episodes),
        "episodes": episodes,
        "successes": successes,
        "failures": endings[Ending.OUT_OF_STEPS] + endings[Ending.REFUSED_OBSERVATION],
        "refused_observations": endings[Ending.REFUSED_OBSERVATION],
        "refused_instructions": endings[Ending.REFUSED_INSTRUCTION],
    }
    if has_score:
        # Coverage varies in its last bits from one run to the next.
        scores = [round(outcome.score, 6) for outcome in outcomes]
        figures |= {"score": fmean(scores), "score_interval": mean_interval(scores)}
    return figures


def _row(name: str, figures: Figures) -> dict[str, str]:
    row = {
        "task": name,
        "episodes": str(figures["episodes"]),
        "success [95%]": _estimate(figures["success"], *figures["interval"]),
    }
    if "score" in figures:
        row["score [95%]"] = _estimate(figures["score"], *figures["score_interval"])
    row["failed"] = str(figures["failures"])
    row["of which refused state"] = str(figures["refused_observations"])
    row["refused instruction"] = str(figures["refused_instructions"])
    return row


def _estimate(value: float, low: float, high: float) -> str:
    return f"{value:.3f} [{low:.3f}, {high:.3f}]"
