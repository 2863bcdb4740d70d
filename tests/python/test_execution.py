"""How `step` plays chunks, against a second statement of it in NumPy and SciPy."""

import numpy as np
import pytest
from command import FAST, TASKS, final_miss, reaching, train, write_tasks
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.spatial.transform import Rotation
from writers import joined, write_hdf5
from xxhash import xxh3_64_intdigest

import tops

TO, AWAY = TASKS
HORIZON, PLAIN, GRIPPER = 16, 0, 1
ROTATIONS = {
    "axis-angle": (slice(2, 5), Rotation.from_rotvec),
    "euler": (slice(5, 8), lambda v: Rotation.from_euler("xyz", v)),
    "xyzw": (slice(8, 12), Rotation.from_quat),
    "wxyz": (slice(12, 16), lambda v: Rotation.from_quat(v, scalar_first=True)),
}
STATES = np.random.default_rng(1).uniform(-1, 1, (40, 3))
MODES = [
    {},
    {"executed": 1},
    {"executed": 5},
    {"executed": 16},
    {"executed": 1, "ensemble": True},
    {"executed": 3, "ensemble": True, "decay": 0.5},
    {"executed": 4, "ensemble": True, "decay": 0},  # the gripper's votes can tie
    {"executed": 2, "ensemble": True, "decay": -0.7},
    {"delay": 2},
    {"delay": 8},  # nothing is left to fade from
    {"executed": 3, "delay": 3},
    {"executed": 1, "delay": 1},
    {"executed": 11, "delay": 2},
    {"executed": 3, "delay": 2, "ensemble": True, "decay": 0.1},
]


def rewrite(path, out, changes):
    """The policy with other float32 tensors, and the checksum that docs/policy-file.md gives."""

    def digest(name, values):
        sizes = xxh3_64_intdigest(
            np.int64(values.shape).tobytes(), xxh3_64_intdigest(name.encode())
        )
        return xxh3_64_intdigest(values.tobytes(), sizes)

    tensors = load_file(path)
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    checksum = int(metadata["checksum"], 16)
    for name, values in changes.items():
        checksum += digest(name, values) - digest(name, tensors[name])
    save_file(tensors | changes, out, metadata | {"checksum": f"{checksum % 2**64:016x}"})
    return out


@pytest.fixture(scope="module")
def unlimited(tmp_path_factory):
    """Its chunks disagree wildly, and its limits are too wide to hide how they are blended."""
    folder, rng = tmp_path_factory.mktemp("unlimited"), np.random.default_rng(0)
    turn = Rotation.random(60, rng=rng)
    forms = [
        turn.as_rotvec(),
        turn.as_euler("xyz"),
        turn.as_quat(),
        turn.as_quat(scalar_first=True),
    ]
    action = np.column_stack([rng.normal(size=60), rng.choice([-1, 1], 60), *forms])
    episodes = [{"state": rng.uniform(-1, 1, (60, 3)), "action": action}]
    data = [write_hdf5(folder / f"{i}.hdf5", episodes, task=task) for i, task in enumerate(TASKS)]
    options = [f"--rotation={kind}:{at.start}" for kind, (at, _) in ROTATIONS.items()]
    path = train(*data, *options, "--text-model", "none", out=folder / "run", program=FAST)
    stored, is_gripper = load_file(path), np.arange(action.shape[1]) == GRIPPER
    wide = {"action.low": -1000, "action.high": 1000, "action.jump": 1000}
    changes = {name: np.where(is_gripper, stored[name], limit) for name, limit in wide.items()}
    return rewrite(path, folder / "unlimited", changes)


def play(policy, states, instruction=TO):
    return np.array([policy.step({"state": state}, instruction) for state in states])


def chunk_planned(policy, number, tick, instruction):
    """An episode's chunk of this number, as planned at this tick, played whole and alone."""
    policy.reset()
    policy.set_execution(executed=1)
    play(policy, STATES[:number])
    policy.set_execution(executed=HORIZON)
    return play(policy, [STATES[[max(tick - 1, 0), tick]]] * HORIZON, instruction)


def blend(rows, weights):
    """The plain number, the gripper, and each rotation."""
    rows, weights = np.array(rows, float), np.array(weights, float)
    is_open = rows[:, GRIPPER] > 0
    lead = weights[is_open].sum() - weights[~is_open].sum()
    winners = is_open == (lead > 0 if lead else is_open[-1])
    turns = []
    for columns, read in ROTATIONS.values():
        total = np.zeros(4)
        for quaternion, weight in zip(read(rows[:, columns]).as_quat(), weights, strict=True):
            total += weight * quaternion * (-1 if quaternion @ total < 0 else 1)
        turns.append(Rotation.from_quat(total))
    gripper = np.average(rows[winners, GRIPPER], weights=weights[winners])
    return np.average(rows[:, PLAIN], weights=weights), gripper, turns


def expected(path, ticks, instruction, first_number=0, *, executed=8, delay=0, **averaging):
    """Yields the blend at each of the ticks, which begin with a fresh start."""
    policy = tops.Policy(path)
    chunks = {
        tick: chunk_planned(policy, number, tick, instruction)
        for number, tick in enumerate(ticks[::executed], first_number)
    }
    for now in ticks:
        arrived = [t for t in chunks if t == ticks[0] or t + delay <= now]
        usable = [t for t in arrived if now < t + HORIZON]
        if averaging:
            weights = np.exp(-averaging.get("decay", 0.01) * np.arange(len(usable)))
        elif delay and len(usable) > 1:
            usable = old, new = usable[-2:]
            overlap = range(new + delay, min(old + HORIZON, new + executed + delay))
            weights = [overlap.stop - now, now - overlap.start + 1]
        else:
            usable, weights = usable[-1:], [1]
        yield blend([chunks[t][now - t] for t in usable], weights)


def assert_blends(actions, blends):
    for action, (plain, gripper, turns) in zip(actions, blends, strict=True):
        np.testing.assert_allclose(action[[PLAIN, GRIPPER]], [plain, gripper], atol=1e-5)
        for (columns, read), turn in zip(ROTATIONS.values(), turns, strict=True):
            assert (read(action[columns]) * turn.inv()).magnitude() < 1e-4
        np.testing.assert_allclose(np.linalg.norm(action[8:].reshape(2, 4), axis=1), 1, atol=1e-5)


def opened(path, mode):
    policy = tops.Policy(path)
    policy.set_execution(**mode)
    return policy


def test_the_chunks_that_these_tests_blend_are_the_policys_own(unlimited):
    policy = tops.Policy(unlimited)
    chunk = chunk_planned(policy, 0, 5, TO)
    np.testing.assert_array_equal(chunk, policy.predict({"state": STATES[4:6]}, TO))
    assert chunk[:, GRIPPER].min() < 0 < chunk[:, GRIPPER].max()


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_each_action_is_the_blend_of_its_chunks(unlimited, mode):
    actions = play(opened(unlimited, mode), STATES)
    assert_blends(actions, expected(unlimited, range(len(STATES)), TO, **mode))


@pytest.mark.parametrize("ensemble", [{}, {"ensemble": True}], ids=str)
def test_a_new_instruction_drops_the_old_chunks_and_the_plan_under_way(unlimited, ensemble):
    mode = {"executed": 4, "delay": 3} | ensemble
    policy = opened(unlimited, mode)
    play(policy, STATES[:9])
    actions = play(policy, STATES[9:], AWAY)
    assert_blends(actions, expected(unlimited, range(9, len(STATES)), AWAY, 3, **mode))


def test_refused_calls_and_predictions_leave_the_episode_alone(unlimited):
    mode = {"executed": 3, "delay": 2, "ensemble": True}
    policy = opened(unlimited, mode)
    for state, action in zip(STATES, play(opened(unlimited, mode), STATES), strict=True):
        with pytest.raises(tops.ObservationError):
            policy.step({"state": state * np.nan}, AWAY)
        with pytest.raises(tops.InstructionError):
            policy.step({"state": state}, "go to the fridge")
        with pytest.raises(tops.Error):
            policy.set_execution(delay=9)
        policy.predict({"state": -state}, AWAY)
        np.testing.assert_array_equal(policy.step({"state": state}, TO), action)


@pytest.mark.parametrize(("decay", "row"), [(1e6, 15), (-1e6, 0)])
def test_an_extreme_decay_picks_the_oldest_chunk_or_the_newest(unlimited, decay, row):
    actions = play(
        opened(unlimited, {"executed": 1, "ensemble": True, "decay": decay}), STATES[:21]
    )
    chunk = chunk_planned(tops.Policy(unlimited), 20 - row, 20 - row, TO)
    assert_blends(actions[-1:], [blend([chunk[row]], [1])])


@pytest.mark.parametrize(
    ("mode", "phrase"),
    [
        ({"executed": 17}, "executed must be from 1 to 16"),
        ({"executed": -1}, "executed must be from 1 to 16"),
        ({"executed": 2**32 + 4}, "executed must be a whole number"),
        ({"delay": 0.1}, "delay must be a whole number"),
        ({"delay": -1}, "delay must be from 0 to 8"),
        ({"executed": 2, "delay": 3}, "delay must be from 0 to 2"),
        ({"executed": 13, "delay": 4}, "delay must be from 0 to 3"),
        ({"ensemble": True, "decay": np.nan}, "decay must be finite"),
    ],
)
def test_settings_that_cannot_work_are_refused(unlimited, mode, phrase):
    with pytest.raises(tops.Error, match=phrase):
        opened(unlimited, mode)


def test_the_limits_hold_in_every_mode_and_across_changes_of_mode(tmp_path):
    episodes = reaching(20)
    data = write_hdf5(tmp_path / "a.hdf5", episodes)
    policy = tops.Policy(train(data, "--targets", "absolute", out=tmp_path / "run", program=FAST))
    shown, hand = joined(episodes, "action"), np.array([70.0, -70.0])
    for mode in MODES:
        policy.set_execution(**mode)
        for _ in range(19):
            last, hand = hand, policy.step({"hand": hand, "target": [0, 0]})
            assert np.abs(hand - last).max() <= 12.001
            assert (shown.min(0) - 1e-4 <= hand).all()
            assert (hand <= shown.max(0) + 1e-4).all()


def test_a_trained_policy_still_does_its_task(tmp_path):
    data = write_tasks(tmp_path, 60, {TO: 1})
    options = {"out": tmp_path / "run", "steps": 1600, "batch": 64, "program": FAST}
    path = train(*data, "--text-model", "none", **options)
    for mode in [{"delay": 3}, {"executed": 1, "ensemble": True}]:
        assert final_miss(opened(path, mode), TO, 1) < 8
