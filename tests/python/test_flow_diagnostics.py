"""The diagnostics against NumPy and SciPy."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad, quad_vec
from scipy.linalg import eigh, subspace_angles
from test_flow_fit import SIGMA0, cloud, transport

import tops


def expansion_basis(covariance, chunks):
    s, directions = eigh(transport(covariance, chunks)[0])
    return directions[:, s > 1]


def overlap(a, b):
    if not (a.size and b.size):
        return np.nan
    return (1 / a.shape[1] + 1 / b.shape[1]) * np.sum(np.cos(subspace_angles(a, b)) ** 2) / 2


def risks(s, rho):
    """Linear, scheduled and optimal, for a source of variance 1, from the bound's definition."""

    def bound(t, rho):
        a, g = (1 - t) * np.exp(rho * t), np.exp(rho * t) * (1 - (1 - t) * rho)
        return s**2 * g**2 / (a**2 + s**2 * (1 - a) ** 2)

    root = quad(lambda t: np.sqrt(bound(t, 0)), 0, 1)[0]
    return [*quad_vec(lambda t: bound(t, np.array([0, rho])), 0, 1)[0], root**2]


def expected(covariance, chunks, rho):
    t, cs, _ = transport(covariance, chunks)
    s, directions = eigh(-t)
    s, count = -s, len(rho)
    variances = np.einsum("ij,ik,kj->j", directions, cs, directions)
    costs = (s - 1) ** 2 * variances
    each = variances[:, None] * list(map(risks, s, np.pad(rho, (0, len(s) - count))))
    plain = expansion_basis(SIGMA0**2 * np.eye(len(s)), chunks)
    return {
        "cost_share": costs[:count].sum() / costs.sum(),
        "loadings": directions[:, :count] ** 2 @ costs[:count] / (costs[:count].sum() or 1),
        "isotropic_overlap": overlap(directions[:, :count], plain),
        "risk": each.sum(0),
        "expansion_risk": each[:count].sum(0),
    }


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 24), st.sampled_from([0.05, 1, 300]), st.booleans(), st.integers(0, 999))
def test_diagnostics_match_scipy(size, scale, gaussian, seed):
    rng = np.random.default_rng(seed)
    tasks = rng.permutation(np.repeat([0, 1, 2], [200, 200, 5]))  # the last is pooled
    chunks, images = np.empty((2, len(tasks), size), np.float32)
    for task, count in enumerate(np.bincount(tasks)):
        chunks[tasks == task] = scale * cloud(rng, count, size)
        images[tasks == task] = cloud(rng, count, size) + 2 * (rng.random((count, 1)) < 0.3)
    flow = tops.Flow.fit(chunks, tasks, None if gaussian else images, threads=1)
    for task, own in [(1, chunks[tasks == 1]), (2, chunks)]:
        found = flow.diagnose(task, chunks, tasks, threads=1)
        wanted = expected(flow.source_moments(task)[1], own, flow.describe(task).rho)
        for name, value in wanted.items():
            assert_allclose(getattr(found, name), value, rtol=1e-3, atol=1e-6, err_msg=name)
        assert np.isnan(found.split_overlaps).all()


@pytest.mark.parametrize("names", [[7, 3, 900, 4], [5, 0, 2]])
def test_splits_keep_episodes_whole_and_reach_every_half(names):
    rng = np.random.default_rng(0)
    episodes = rng.permutation(np.repeat(names, 30))
    chunks = cloud(rng, len(episodes), 12)
    flow = tops.Flow.fit(chunks, 0, cloud(rng, 200, 12), reverse_tasks=0)
    covariance = flow.source_moments(0)[1]
    halves = [np.isin(episodes, half) for half in combinations(names, len(names) // 2)]
    possible = [
        overlap(*(expansion_basis(covariance, chunks[rows]) for rows in (half, ~half)))
        for half in halves
    ]
    found = flow.diagnose(0, chunks, 0, episodes, threads=1).split_overlaps
    matches = np.isclose(found[:, None], possible, atol=1e-5)
    assert matches.shape[0] == 20
    assert matches.any(1).all()
    assert matches.any(0).all()
    assert_array_equal(flow.diagnose(0, chunks, 0, episodes, threads=2).split_overlaps, found)
    assert (flow.diagnose(0, chunks, 0, episodes, seed=1).split_overlaps != found).any()


def test_bad_input_is_named():
    chunks = cloud(np.random.default_rng(0), 100, 6).reshape(100, 3, 2)
    flow = tops.Flow.fit(chunks, 0)
    assert flow.diagnose(0, chunks, 0).loadings.shape == (3, 2)
    for arguments, message in [
        ((0, chunks[:50], 0), "not those that were fitted"),
        ((0, chunks * 1e30, 0), "not those that were fitted"),
        ((1, chunks, 0), "there is no task 1"),
        ((0, chunks, 1), "no chunk has task 0"),
        ((0, chunks[:0], 0), "no chunks"),
        ((0, chunks[:, :2], 0), "actions has chunks of"),
        ((0, chunks * np.nan, 0), "not finite"),
        ((0, chunks, 0, [1, 2]), "episodes must be"),
    ]:
        with pytest.raises(tops.Error, match=message):
            flow.diagnose(*arguments)
