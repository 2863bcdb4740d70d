"""Which episodes are held out."""

import numpy as np
import pytest
from data_tool import assert_same, load
from writers import joined, random_episodes, write_hdf5

EPISODES = random_episodes([2, 3, 4] * 20)


@pytest.fixture
def write(tmp_path):
    def write(tasks):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.h5"
        return write_hdf5(path, EPISODES[: len(tasks)], episode_tasks=tasks)

    return write


def held(share, *arguments):
    whole, kept = (
        list(zip(demos.datasets, demos.episodes, strict=True))
        for demos in (load(*arguments), load("--holdout", share, *arguments))
    )
    return [episode for episode in whole if episode not in kept]


@pytest.mark.parametrize("share", [0.01, 0.1, 0.25, 0.5, 0.99])
def test_each_task_gives_its_share(write, share):
    counts = {"a": 1, "b": 2, "c": 3, "d": 14, "e": 40}
    tasks = [task for task, count in counts.items() for _ in range(count)]
    np.random.default_rng(0).shuffle(tasks)
    path = write(tasks)
    kept = load(path, "--holdout", share)
    assert [kept.tasks[n] for n in kept.task_numbers] == [tasks[i] for i in kept.episodes]
    assert_same(kept.action, joined([EPISODES[i] for i in kept.episodes], "action"))
    for task, count in counts.items():
        held_out = min(max(int(share * count + 0.5), 1), count - 1)
        assert kept.task_numbers.count(kept.tasks.index(task)) == count - held_out


def test_new_demonstrations_move_none_out_of_training(write):
    trained = set()
    for count in (1, 2, 3, 4, 5, 9, 17, 18, 60):
        now = set(load(write("a" * count), "--holdout", 0.15).episodes)
        assert trained <= now
        trained = now


def test_other_tasks_datasets_and_options_change_nothing(write):
    path = write("a" * 20)
    alone = held(0.2, path)
    assert [(0, 2 * i) for _, i in alone] == [
        e for e in held(0.2, write("ab" * 20)) if e[1] % 2 == 0
    ]
    assert [(0, i) for dataset, i in held(0.2, write("a" * 7), path) if dataset == 1] == alone
    assert held(0.2, path, "--task", "x", "--state", "state[1]", "--action-shift", 1) == alone
    assert held(0.2, path, "--episodes", "4:") == [entry for entry in alone if entry[1] >= 4]


def test_small_datasets_and_merged_tasks_count_together(write):
    assert len(held(0.25, *[write("a") for _ in range(12)])) == 3
    assert len(held(0.25, write("abcdefghijkl"), "--task", "x")) == 3


def test_a_narrow_range_still_has_both_sides(write):
    path = write("a" * 20)
    assert load(path, "--holdout", 0.9, "--episodes", "8:11").episodes == [8]
    assert held(0.05, path, "--episodes", "1:4") == [(0, 2)]
