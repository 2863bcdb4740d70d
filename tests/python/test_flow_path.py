"""The path, the solvers, and how Python's values and exceptions cross into C."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.integrate
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tops

rng = np.random.default_rng(0)
WALKS = rng.normal(size=(300, 6, 3)).cumsum(1) / 5  # smooth, as actions are
FLOW = tops.Flow.fit(WALKS, np.arange(300) % 2, rng.normal(size=WALKS.shape))
TASKS = np.array([0, 1, 1, 0, 1])
X0, X1 = FLOW.sample_source(TASKS, seed=0), WALKS[:5]


def along_directions(function, task, x):
    """Multiplies a chunk by function(rho) along each direction."""
    described = FLOW.describe(task)
    rho, directions = described.rho.astype(float), described.directions.astype(float)
    assert len(rho) > 0
    matrix = directions.T * (function(rho) - function(0.0)) @ directions
    return function(0.0) * x + (matrix @ x.ravel()).reshape(x.shape)


def swirl(x, t):
    return np.sin(np.roll(x, 1, axis=-1) + 2 * t) - x


@settings(deadline=None, derandomize=True, database=None)
@given(st.floats(0, 1), st.integers(0, 1))
def test_the_path_follows_its_formulas(t, task):
    x_t, u_t = FLOW.path(X0[:1], X1[:1], [t], [task])
    delta = X1[0] - X0[0]
    remaining = along_directions(lambda rho: (1 - t) * np.exp(rho * t), task, delta)
    speed = along_directions(lambda rho: np.exp(rho * t) * (1 - (1 - t) * rho), task, delta)
    assert_allclose(x_t[0], X1[0] - remaining, atol=2e-6)
    assert_allclose(u_t[0], speed, atol=2e-6)


def test_the_path_starts_and_ends_exactly():
    assert_array_equal(FLOW.path(X0, X1, 0, TASKS)[0], X0)
    assert_array_equal(FLOW.path(X0, X1, 1, TASKS)[0], X1.astype(np.float32))


def test_the_target_is_the_derivative_of_the_path():
    t, h = np.linspace(0.1, 0.9, 5), 0.01
    slope = (FLOW.path(X0, X1, t + h, TASKS)[0] - FLOW.path(X0, X1, t - h, TASKS)[0]) / (2 * h)
    assert_allclose(FLOW.path(X0, X1, t, TASKS)[1], slope, atol=2e-4)


@pytest.mark.parametrize("steps", [1, 2, 3, 7, 50])
def test_only_the_schedule_solver_carries_a_fixed_pair_exactly(steps):
    def miss(solver):
        end = FLOW.integrate(
            lambda _, t: FLOW.path(X0, X1, t, TASKS)[1], X0, TASKS, steps, solver=solver
        )
        return np.abs(end - X1).max()

    assert miss("schedule") < 3e-6 < miss("midpoint") < miss("euler")


def test_without_expansions_a_step_is_two_euler_steps():
    flow = tops.Flow.fit(WALKS / 100, 0)
    assert flow.describe(0).directions.shape == (0, 18)
    half = X0 + swirl(X0, 0) / 2
    assert_allclose(flow.integrate(swirl, X0, 0), half + swirl(half, 0.5) / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("solver", "order"), [("schedule", 1), ("euler", 1), ("midpoint", 2), ("reverse", 2)]
)
def test_solvers_converge_at_their_order(solver, order):
    exact = scipy.integrate.solve_ivp(
        lambda t, x: swirl(x.reshape(X0.shape), t).ravel(),
        (1, 0) if solver == "reverse" else (0, 1),
        X0.ravel().astype(float),
        rtol=1e-10,
        atol=1e-10,
    ).y[:, -1]

    def miss(steps):
        if solver == "reverse":
            return np.linalg.norm(tops.reverse(swirl, X0, steps).ravel() - exact)
        end = FLOW.integrate(swirl, X0, TASKS, steps, solver=solver)
        return np.linalg.norm(end.ravel() - exact)

    assert np.log2(miss(16) / miss(32)) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(
    ("run", "times"),
    [
        (lambda v: FLOW.integrate(v, X0, TASKS), [0, 0.5]),
        (lambda v: FLOW.integrate(v, X0, TASKS, 2, solver="euler"), [0, 0.5]),
        (lambda v: FLOW.integrate(v, X0, TASKS, 2, solver="midpoint"), [0, 0.25, 0.5, 0.75]),
        (lambda v: tops.reverse(v, X0), np.arange(20, 0, -1) / 20),
    ],
)
def test_the_velocity_gets_its_own_array_and_a_float(run, times):
    seen = []

    def velocity(x, t):
        seen.append(t)
        x[:] = 0
        return x.tolist()

    assert_array_equal(run(velocity), X0)
    assert_allclose(seen, times, rtol=1e-7)
    assert {type(t) for t in seen} == {float}


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_in_the_velocity_propagates_unchanged(kind):
    raised, calls = kind("mine"), []

    def velocity(x, t):
        calls.append(t)
        raise raised

    for run in (lambda: FLOW.integrate(velocity, X0, TASKS), lambda: tops.reverse(velocity, X0)):
        with pytest.raises(kind) as caught:
            run()
        assert caught.value is raised
        assert raised.__context__ is None
    assert calls == [0, 1]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.tolist(),
        np.asfortranarray,
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    ],
)
def test_any_layout_gives_the_same_bits(convert):
    t = np.linspace(0, 1, 5)
    expected = FLOW.path(X0, X1, t, TASKS)
    assert_array_equal(FLOW.path(*map(convert, (X0, X1, t, TASKS))), expected)
    assert_array_equal(
        tops.Flow.fit(convert(WALKS), 0).spectrum(0), tops.Flow.fit(WALKS, 0).spectrum(0)
    )
    assert_array_equal(tops.reverse(lambda x, _: convert(x), X0), tops.reverse(lambda x, _: x, X0))


def test_results_have_the_shape_of_the_arguments():
    assert (X0.shape, X0.dtype) == ((5, 6, 3), np.float32)
    x_t, _ = FLOW.path(X0.reshape(5, 18), X1.reshape(5, 18), 0.5, TASKS)
    assert_array_equal(x_t, FLOW.path(X0, X1, 0.5, TASKS)[0].reshape(5, 18))
    assert FLOW.integrate(swirl, X0.reshape(5, 18), TASKS).shape == (5, 18)
    assert FLOW.integrate(swirl, FLOW.sample_source([]), []).shape == (0, 6, 3)


def test_samples_repeat_only_with_a_seed():
    assert_array_equal(FLOW.sample_source(TASKS[:3], seed=0), X0[:3])
    others = [FLOW.sample_source(TASKS, seed) for seed in (1, None, None)]
    assert len(np.unique(np.concatenate([X0, *others]), axis=0)) == 20


def test_threads_share_a_flow():
    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(lambda _: FLOW.integrate(swirl, X0, TASKS, 5), range(16)))
    assert_array_equal(ends, [FLOW.integrate(swirl, X0, TASKS, 5)] * 16)


def test_results_and_copies_outlive_the_flow():
    flow = tops.Flow.fit(WALKS, 0)
    twin, spectrum = copy.copy(flow), flow.spectrum(0)
    del flow
    gc.collect()
    tops.Flow.fit(2 * WALKS, 0)
    assert_array_equal(twin.spectrum(0), spectrum)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tops.Flow.fit(WALKS[:0], []), "no chunks"),
        (lambda: tops.Flow.fit(WALKS.ravel(), 0), r"actions must be \(N, D\)"),
        (lambda: tops.Flow.fit([[1, 2], [3]], 0), "actions is not an array"),
        (lambda: tops.Flow.fit(WALKS * 1j, 0), "real numbers"),
        (lambda: tops.Flow.fit(WALKS * np.nan, 0), "chunk 0 holds .*finite"),
        (lambda: tops.Flow.fit(WALKS, 0, WALKS * 1e300), "reverse image 0 holds"),
        (lambda: tops.Flow.fit(WALKS * 1e9, 0), "normalised"),
        (lambda: tops.Flow.fit(np.zeros((2, 4097)), 0), "1 to 4096 numbers"),
        (lambda: tops.Flow.fit(np.zeros((2, 0)), 0), "1 to 4096 numbers"),
        (lambda: tops.Flow.fit(WALKS, 100_000), "1 to 100000 tasks"),
        (lambda: tops.Flow.fit(WALKS, 2**32), "number tasks from 0"),
        (lambda: tops.Flow.fit(WALKS, -1), "number tasks from 0"),
        (lambda: tops.Flow.fit(WALKS, 0.5), "integers"),
        (lambda: tops.Flow.fit(WALKS, TASKS), r"tasks must be \(300,\)"),
        (lambda: tops.Flow.fit(WALKS, 0, X0), r"reverse_tasks must be \(5,\)"),
        (lambda: tops.Flow.fit(WALKS, 0, X0, reverse_tasks=TASKS), "image 1 has task 1"),
        (lambda: tops.Flow.fit(WALKS, 0, reverse_tasks=0), "reverse_images is not"),
        (lambda: tops.Flow.fit(WALKS, 0, WALKS[:, :5]), "reverse_images has chunks of"),
        (lambda: tops.Flow.fit(WALKS, 0, threads=5000), "threads"),
        (lambda: FLOW.sample_source([2]), "no task 2"),
        (lambda: FLOW.sample_source(0), r"must be \(N,\)"),
        (lambda: FLOW.sample_source([0], seed=-1), "seed"),
        (lambda: FLOW.spectrum(2**32), "task cannot be"),
        (lambda: FLOW.source_moments(2), "no task 2"),
        (lambda: FLOW.path(X0, X1, 1.01, TASKS), r"t must be in \[0, 1\]"),
        (lambda: FLOW.path(X0, X1, np.nan, TASKS), r"t must be in \[0, 1\]"),
        (lambda: FLOW.path(X0, X1[:4], 0, TASKS), "x1 has 4"),
        (lambda: FLOW.path(X0, X1 * np.inf, 0, TASKS), "x1 is not finite"),
        (lambda: FLOW.path(X0.swapaxes(1, 2), X1, 0, TASKS), "x0 has chunks of"),
        (lambda: FLOW.integrate(swirl, X0, TASKS, 0), "at least 1"),
        (lambda: FLOW.integrate(swirl, X0, TASKS, 1.5), "integer"),
        (lambda: FLOW.integrate(swirl, X0, TASKS, solver="heun"), "unknown solver"),
        (lambda: FLOW.integrate(X0, X0, TASKS), "velocity must be a function"),
        (lambda: FLOW.integrate(lambda x, t: x[0], X0, TASKS), r"velocity is \(6, 3\)"),
        (lambda: FLOW.integrate(lambda x, t: None, X0, TASKS), "real numbers"),
        (lambda: FLOW.integrate(lambda x, t: x * np.nan, X0, TASKS), "t = 0 is not finite"),
        (lambda: tops.reverse(lambda x, t: [[-3e38]], [[3e38]]), "overflowed"),
        (lambda: tops.reverse(swirl, X0 * np.nan), "x1 is not finite"),
    ],
)
def test_mistakes_are_errors_that_name_the_cause(call, message):
    with pytest.raises(tops.Error, match=message):
        call()
