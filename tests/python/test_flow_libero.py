"""The spectrum of real demonstrations, against known values."""

import numpy as np
import pytest
from command import SHARED
from data_tool import load

import tops


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real datasets")
def test_libero_goal_expands_in_few_directions_and_mostly_in_the_gripper():
    demos = load(SHARED / "libero_goal", "--cameras", "none")
    assert (len(demos.lengths), sum(demos.lengths), len(demos.tasks)) == (500, 63728, 10)
    actions = demos.action.values
    actions = 2 * (actions - actions.min(0)) / np.ptp(actions, axis=0) - 1
    episodes = zip(demos.starts, demos.lengths, demos.task_numbers, strict=True)
    firsts, tasks = np.array([(s + i, task) for s, n, task in episodes for i in range(n - 15)]).T
    flow = tops.Flow.fit(actions[firsts[:, None] + np.arange(16)], tasks)

    shares = []
    for task in map(flow.describe, range(10)):
        cost, count = (task.spectrum - 1) ** 2, len(task.rho)
        loading = cost[:count] @ (task.directions**2).reshape(count, -1) / cost[:count].sum()
        shares.append([count / 112, cost[:count].sum() / cost.sum(), loading[6::7].sum()])
    np.testing.assert_allclose(100 * np.mean(shares, 0), [11.6, 79.4, 50.3], atol=0.06)
