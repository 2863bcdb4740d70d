"""The diagnostics of real demonstrations, against known values."""

import numpy as np
import pytest
from command import SHARED
from data_tool import load
from test_flow_diagnostics import expansion_basis, overlap

import tops


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real datasets")
def test_libero_goal_expands_in_few_directions_and_mostly_in_the_gripper():
    demos = load(SHARED / "libero_goal", "--cameras", "none")
    assert (len(demos.lengths), sum(demos.lengths), len(demos.tasks)) == (500, 63728, 10)
    actions = demos.action.values
    actions = 2 * (actions - actions.min(0)) / np.ptp(actions, axis=0) - 1
    episodes = enumerate(zip(demos.starts, demos.lengths, demos.task_numbers, strict=True))
    windows = [(s + i, task, e) for e, (s, n, task) in episodes for i in range(n - 15)]
    firsts, tasks, numbers = np.array(windows).T
    chunks = actions[firsts[:, None] + np.arange(16)].astype(np.float32)
    flow = tops.Flow.fit(chunks, tasks, threads=1)

    found = [flow.diagnose(task, chunks, tasks, numbers, threads=1) for task in range(10)]
    expanding = np.mean([len(flow.describe(task).rho) for task in range(10)]) / 112
    cost = np.mean([each.cost_share for each in found])
    gripper = np.mean([each.loadings[:, 6].sum() for each in found])
    halves = np.mean([each.split_overlaps for each in found])
    print(f"expanding {expanding:.2%}, cost {cost:.2%}, gripper {gripper:.2%}, halves {halves:.3f}")
    np.testing.assert_allclose([expanding, cost, gripper], [0.116, 0.794, 0.503], atol=0.0006)

    rng, overlaps = np.random.default_rng(0), []
    for task in np.repeat(range(10), 4):
        own = tasks == task
        half = np.isin(numbers, rng.permutation(np.unique(numbers[own]))[:25])
        sides = (chunks[own & side].reshape(-1, 112) for side in (half, ~half))
        overlaps.append(overlap(*(expansion_basis(0.3**2 * np.eye(112), s) for s in sides)))
    assert halves == pytest.approx(np.mean(overlaps), abs=0.015)
