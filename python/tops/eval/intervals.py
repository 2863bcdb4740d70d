"""95% confidence intervals of figures that lie between 0 and 1."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

type Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int) -> Interval:
    """Of a success rate. Unlike the normal approximation, it holds near 0 and 1."""

    def lower(hits: int) -> float:
        spread = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4)
        return (hits + _Z**2 / 2 - spread) / (trials + _Z**2) if hits else 0.0

    return lower(successes), 1 - lower(trials - successes)


def mean_interval(scores: Sequence[float]) -> Interval:
    """Of a mean score, by the normal approximation."""
    if len(scores) < 2:
        return 0.0, 1.0
    mean, margin = fmean(scores), _Z * stdev(scores) / math.sqrt(len(scores))
    return max(mean - margin, 0.0), min(mean + margin, 1.0)
