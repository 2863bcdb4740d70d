"""Sources and schedules against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tops

SIGMA0 = 0.3


def cloud(rng, count, size):
    """Rows with a random mean, and deviations from 1 down to 0.05 along random directions."""
    rotation = np.linalg.qr(rng.normal(size=(size, size)))[0]
    rows = rng.normal(size=(count, size)) * np.geomspace(1, 0.05, size)
    return (rows @ rotation + rng.normal(size=size) / 5).astype(np.float32)


def transport(source_covariance, chunks):
    """T, Cs and Cd, by the formulas of docs/method.md."""
    eye = np.eye(chunks.shape[1])
    cd = np.atleast_2d(np.cov(chunks.T.astype(float)))
    cd = 0.95 * cd + (0.05 * np.trace(cd) / len(eye) + 1e-6) * eye
    cs = source_covariance + 1e-6 * eye
    root = scipy.linalg.sqrtm(cs)
    inverse = np.linalg.inv(root)
    return inverse @ scipy.linalg.sqrtm(root @ cd @ root) @ inverse, cs, cd


def assert_same_task(a, b):
    for name in ("spectrum", "directions", "rho"):
        assert_array_equal(getattr(a, name), getattr(b, name))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 48), st.integers(1, 3), st.booleans(), st.integers(0, 999))
def test_schedules_match_scipy(size, task_count, gaussian, seed):
    rng = np.random.default_rng(seed)
    chunks = [cloud(rng, 200, size) for _ in range(task_count)]
    banks = [cloud(rng, 200, size) for _ in range(task_count)]
    order = rng.permutation(200 * task_count)
    images = None if gaussian else np.concatenate(banks)[order]
    flow = tops.Flow.fit(np.concatenate(chunks)[order], order // 200, images, threads=1)

    spectra = []
    for task in range(task_count):
        mean, covariance = flow.source_moments(task)
        assert_allclose(mean, 0 if gaussian else banks[task].mean(0), atol=1e-5)
        assert_allclose(np.trace(covariance) / size, SIGMA0**2, rtol=1e-5)
        t, _, _ = transport(covariance, chunks[task])
        s = scipy.linalg.eigvalsh(t)[::-1]
        directions = flow.describe(task).directions
        assert_allclose(flow.spectrum(task), s, rtol=1e-5)
        assert_allclose(directions @ t, s[s > 1, None] * directions, atol=1e-5 * s[0])
        assert_allclose(directions @ directions.T, np.eye(len(directions)), atol=1e-5)
        spectra.append(s[s > 1])
    gamma = 1 / np.median(np.log(np.concatenate(spectra)))
    for task, s in enumerate(spectra):
        assert_allclose(flow.describe(task).rho, 0.5 * np.tanh(gamma * np.log(s)), atol=1e-5)


def test_the_map_carries_the_source_covariance_to_the_chunks():
    rng = np.random.default_rng(0)
    chunks = 30 * cloud(rng, 500, 24)  # so wide that every direction expands, and is kept
    flow = tops.Flow.fit(chunks, 0, cloud(rng, 500, 24))
    task = flow.describe(0)
    t = task.directions.T @ np.diag(task.spectrum) @ task.directions
    _, cs, cd = transport(flow.source_moments(0)[1], chunks)
    assert_allclose(t @ cs @ t, cd, atol=1e-5 * cd.max())


def test_one_component_is_calibrated_probabilistic_pca():
    bank = cloud(np.random.default_rng(1), 100, 40)
    flow = tops.Flow.fit(bank, 0, bank)
    values, vectors = np.linalg.eigh(np.cov(bank.T))
    values[:-20] = values[:-20].mean()
    values *= SIGMA0**2 / values.mean()
    assert_allclose(flow.source_moments(0)[1], vectors * values @ vectors.T, atol=1e-6)


def test_samples_have_the_planted_modes_and_the_analytic_moments():
    rng = np.random.default_rng(2)
    bank = np.concatenate([cloud(rng, 1500, 30) - 1, cloud(rng, 500, 30) / 2 + 2])
    flow = tops.Flow.fit(bank, 0, bank)
    mean, covariance = flow.source_moments(0)
    x0 = flow.sample_source(np.zeros(100_000, int), seed=0).astype(float)

    # Whitened, so that an error shows as much in a thin direction as in a wide one.
    white = np.linalg.solve(np.linalg.cholesky(covariance), (x0 - mean).T)
    assert_allclose(white.mean(1), 0, atol=0.02)
    assert_allclose(np.cov(white), np.eye(30), atol=0.03)

    upper = x0.mean(1) > mean.mean()
    scale = SIGMA0 / np.sqrt(bank.var(0).mean())
    assert upper.mean() == pytest.approx(0.25, abs=0.01)
    for found, planted in ((x0[~upper], bank[:1500]), (x0[upper], bank[1500:])):
        assert_allclose(found.mean(0), mean + scale * (planted.mean(0) - mean), atol=0.005)
        assert found.var(0).sum() == pytest.approx(scale**2 * planted.var(0).sum(), rel=0.02)


def test_the_gaussian_source_is_isotropic():
    flow = tops.Flow.fit(cloud(np.random.default_rng(3), 50, 5), 0)
    x0 = flow.sample_source(np.zeros(50_000, int), seed=1)
    assert_allclose(x0.mean(0), 0, atol=0.005)
    assert_allclose(np.cov(x0.T), SIGMA0**2 * np.eye(5), atol=0.002)


@pytest.mark.parametrize(
    ("size", "bank", "form"),
    [
        (40, 128, (2, 20, False)),
        (40, 127, (1, 20, False)),
        (40, 32, (1, 10, False)),
        (40, 31, (1, 10, True)),
        (2, 128, (2, 1, False)),
        (1, 128, (2, 0, False)),
    ],
)
def test_the_source_is_cut_to_what_the_bank_allows(size, bank, form):
    rng = np.random.default_rng(4)
    flow = tops.Flow.fit(cloud(rng, 200, size), 0, cloud(rng, bank, size), reverse_tasks=0)
    task = flow.describe(0)
    assert (task.components, task.rank, task.pooled) == form


def test_small_and_absent_tasks_use_the_fit_over_all_tasks():
    rng = np.random.default_rng(5)
    chunks, bank = cloud(rng, 205, 8), cloud(rng, 205, 8)
    flow = tops.Flow.fit(chunks, [0] * 200 + [2] * 5, bank)
    assert [flow.describe(task).pooled for task in range(3)] == [False, True, True]
    assert_same_task(flow.describe(1), flow.describe(2))
    mean, covariance = flow.source_moments(2)
    assert_allclose(mean, bank.mean(0), atol=1e-6)
    expected = scipy.linalg.eigvalsh(transport(covariance, chunks)[0])[::-1]
    assert_allclose(flow.spectrum(2), expected, rtol=1e-5)


def test_gaps_in_the_task_numbers_change_no_schedule():
    rng = np.random.default_rng(6)
    chunks = np.concatenate([cloud(rng, 100, 8), cloud(rng, 100, 8)])
    dense = tops.Flow.fit(chunks, np.repeat([0, 1], 100))
    sparse = tops.Flow.fit(chunks, np.repeat([3, 99_999], 100))
    assert_same_task(dense.describe(0), sparse.describe(3))
    assert_same_task(dense.describe(1), sparse.describe(99_999))


def test_the_seed_decides_a_fit_and_threads_do_not():
    rows = cloud(np.random.default_rng(7), 900, 30)
    tasks = np.arange(900) % 3
    a, b, other = (
        tops.Flow.fit(rows, tasks, rows, seed=seed, threads=threads)
        for seed, threads in ((1, 1), (1, 2), (2, 1))
    )
    for task in range(3):
        assert_same_task(a.describe(task), b.describe(task))
    assert_array_equal(a.sample_source(tasks, seed=0), b.sample_source(tasks, seed=0))
    assert not np.array_equal(a.sample_source(tasks, seed=0), other.sample_source(tasks, seed=0))


DEGENERATE = {
    "one row": lambda rows: rows[:1],
    "two rows": lambda rows: rows[:2],
    "zeros": np.zeros_like,
    "identical rows": lambda rows: rows[np.zeros(len(rows), int)],
    "two distinct rows": lambda rows: rows[np.arange(len(rows)) % 2],
    "constant coordinates": lambda rows: np.where(np.arange(rows.shape[1]) % 2, rows, 1),
    "a line": lambda rows: rows[:, :1] * rows[0],
    "an outlier": lambda rows: np.concatenate([rows, rows[:1] + 1e4]),
    "tiny": lambda rows: rows * 1e-30,
    "huge": lambda rows: rows * 1e5,
}


@pytest.mark.parametrize("size", [1, 2, 50])
@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_data_gives_a_working_flow(kind, size):
    usual = cloud(np.random.default_rng(8), 200, size)
    odd = DEGENERATE[kind](usual)
    for chunks, bank in ((odd, odd), (odd, usual), (usual, odd)):
        flow = tops.Flow.fit(chunks, 0, bank, reverse_tasks=0)
        task = flow.describe(0)
        assert np.trace(flow.source_moments(0)[1]) / size == pytest.approx(SIGMA0**2, rel=0.01)
        assert np.all((task.spectrum > 0) & np.isfinite(task.spectrum))
        assert np.all((task.rho > 0) & (task.rho <= 0.5))
        x0, x1 = flow.sample_source([0], seed=0), chunks[:1]
        end = flow.integrate(lambda _, t: flow.path(x0, x1, t, 0)[1], x0, 0)  # noqa: B023
        assert_allclose(end, x1, atol=1e-5 * np.abs(x1 - x0).max() + 1e-6 * np.abs(x0).max())
