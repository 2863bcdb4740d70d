import numpy as np
import pytest
from scipy import stats

from tops.eval.intervals import mean_interval, wilson_interval
from tops.eval.rollout import Ending, Outcome
from tops.eval.summary import summarise


@pytest.mark.parametrize("trials", [1, 7, 50])
def test_wilson_interval_agrees_with_scipy(trials):
    for successes in range(trials + 1):
        expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
        low, high = wilson_interval(successes, trials)
        assert (low, high) == pytest.approx(expected, abs=1e-12)
        assert 0 <= low <= successes / trials <= high <= 1


def test_mean_interval_agrees_with_scipy_and_stays_in_range():
    scores = np.random.default_rng(0).uniform(size=40)
    expected = stats.norm.interval(0.95, scores.mean(), stats.sem(scores))
    assert mean_interval(scores.tolist()) == pytest.approx(expected)
    assert mean_interval([0.0, 1.0]) == mean_interval([0.5]) == (0, 1)


def test_a_refused_observation_is_a_failure_and_a_refused_instruction_is_not():
    outcomes = [
        Outcome("a", Ending.SUCCESS, 1.0),
        Outcome("a", Ending.OUT_OF_STEPS, 0.5),
        Outcome("a", Ending.REFUSED_OBSERVATION, 0.25),
        Outcome("b", Ending.REFUSED_INSTRUCTION, 0.0),
    ]
    summary = summarise(outcomes, has_score=True)
    names = ["success", "score", "failures", "refused_observations", "refused_instructions"]
    assert [summary[name] for name in names] == [1 / 4, 1.75 / 4, 2, 1, 1]
    a, b = summary["tasks"]
    assert [a[name] for name in names] == [1 / 3, 1.75 / 3, 2, 1, 0]
    assert [b[name] for name in names] == [0, 0, 0, 0, 1]
