from functools import partial
from pathlib import Path

import numpy as np
import pytest
from eval_stand_ins import Experts, Jostler, StandIn, Still

import tops
from tops.eval.metaworld import MetaWorld
from tops.eval.policy import check_fit, instruction, observation
from tops.eval.pusht import PushT
from tops.eval.rollout import Ending, play_all, roll_out, state_player
from tops.eval.simulator import Episode, Purpose

PUSHT_DATA = Path(__file__).parents[3] / "shared/data/pusht.zarr"


def episodes(task, count, purpose=Purpose.EVALUATION, seed=0):
    return [Episode(purpose, seed, task, number) for number in range(count)]


def roll_out_all(load_policy, simulator, chosen):
    return play_all(partial(state_player, load_policy, simulator), chosen)


@pytest.fixture(scope="module", params=MetaWorld.instructions)
def world(request):
    return request.param, MetaWorld(request.param)


def test_the_tasks_are_mt10():
    from metaworld.env_dict import MT10_V3

    assert list(MetaWorld.instructions) == list(MT10_V3)


def test_experts_succeed_and_a_still_policy_fails(world):
    task, simulator = world
    (episode,) = episodes(task, 1)
    assert roll_out(Experts(), simulator, episode).ending is Ending.SUCCESS
    assert roll_out(Still(), simulator, episode).ending is Ending.OUT_OF_STEPS


def test_every_episode_has_its_own_position_and_none_is_recorded(world):
    task, simulator = world
    chosen = [episode for p in Purpose for seed in (0, 1) for episode in episodes(task, 2, p, seed)]
    goals = {simulator.reset(episode.random())[-3:].tobytes() for episode in chosen}
    assert len(goals) == len(chosen)


def test_an_episode_owes_nothing_to_the_one_before(world):
    task, simulator = world
    episode, *others = episodes(task, 3)
    states = []
    for other in others:
        roll_out(Experts(), simulator, other)
        states.append([simulator.reset(episode.random()), simulator.step(np.ones(4)).state])
    np.testing.assert_array_equal(*states)


def test_the_first_state_shows_where_the_drawer_is():
    simulator = MetaWorld("drawer-open-v3")
    first = simulator.reset(np.random.default_rng(0))
    np.testing.assert_allclose(first[4:7], simulator.step(np.zeros(4)).state[4:7], atol=1e-3)


def test_unknown_tasks_are_refused_and_environment_names_are_instructions():
    policy = partial(Experts, names={"reach-v3": "reach-v3"}, inputs={"proprio": (39,)})
    chosen = episodes("reach-v3", 1) + episodes("push-v3", 1)
    endings = [outcome.ending for outcome in roll_out_all(policy, MetaWorld, chosen)]
    assert endings == [Ending.SUCCESS, Ending.REFUSED_INSTRUCTION]


@pytest.mark.parametrize(
    ("tasks", "simulator", "task", "expected"),
    [
        ([""], MetaWorld, "door-open-v3", None),
        (["wave"], MetaWorld, "door-open-v3", "open the door"),
        (["wave"], PushT, "pusht", None),
        (["wave", "pusht"], PushT, "pusht", "pusht"),
    ],
)
def test_instruction(tasks, simulator, task, expected):
    assert instruction(StandIn(tasks=tasks), simulator, task) == expected


def test_a_policy_gets_its_own_key_and_columns():
    policy = StandIn(inputs={"pose": (2,)}, columns={"pose": [4, 0]})
    assert observation(policy, np.arange(5.0) * 10)["pose"].tolist() == [40, 0]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"inputs": {"state": (5,)}}, r"state \[5\].* 39 numbers$"),
        ({"inputs": {"state": (2,)}, "columns": {"state": [38, 39]}}, "39 numbers"),
        ({"inputs": {"state": (39,), "img": (96, 96, 3)}}, r"img \[96, 96, 3\].*--cameras none"),
        ({"action_names": ["x", "y"]}, r"2 numbers \(x, y\).* 4 numbers \(dx"),
    ],
)
def test_a_policy_that_does_not_fit_is_told_what_each_side_has(attributes, message):
    with pytest.raises(tops.Error, match=message):
        check_fit(StandIn(**attributes), MetaWorld)


class PlacedPushT(PushT):
    """Starts from a given state. The environment's own option for that moves the block."""

    def reset(self, random):
        super().reset(random)
        self.environment.agent.position = tuple(self.start[:2])
        self.environment.block.angle = self.start[4]
        self.environment.block.position = tuple(self.start[2:4])
        self.environment.space.step(self.environment.dt)
        return self.environment.get_obs()


class Script(StandIn):
    """Plays its targets, then refuses."""

    def step(self, obs, instruction=None):
        if not self.targets:
            raise tops.ObservationError("state")
        return np.array(self.targets.pop(0))


def run_script(start, targets):
    simulator = PlacedPushT("pusht")
    simulator.start = start
    return roll_out(Script(targets=targets), simulator, *episodes("pusht", 1))


def test_a_block_on_the_target_succeeds():
    outcome = run_script([50, 50, 256, 256, np.pi / 4], [(50, 50)])
    assert (outcome.ending, outcome.score) == (Ending.SUCCESS, 1)


def test_the_score_is_the_best_coverage_over_095_even_after_a_refusal():
    # Moved 10 along its stem, the T (a 120 x 30 bar and a 30 x 90 stem) uncovers 1200 of 6300.
    x, y = 256 + 10 * np.array([-1, 1]) / np.sqrt(2)
    shove_away = [(400, 112)] * 5 + [(150, 362)] * 10
    outcome = run_script([400, 112, x, y, np.pi / 4], shove_away)
    assert outcome.ending is Ending.REFUSED_OBSERVATION
    assert outcome.score == pytest.approx(5100 / 6300 / 0.95)


def test_pusht_episodes_differ_and_repeat():
    chosen = episodes("pusht", 3)
    scores = [outcome.score for outcome in roll_out_all(Jostler, PushT, chosen + chosen[::-1])]
    assert len(set(scores[:3])) == 3
    assert scores == pytest.approx(scores[::-1], abs=1e-12)


@pytest.mark.skipif(not PUSHT_DATA.exists(), reason="needs the Push-T demonstrations")
def test_the_pusht_state_means_what_it_does_in_the_demonstrations():
    import zarr

    data = zarr.open(PUSHT_DATA, mode="r")
    end = data["meta/episode_ends"][0]
    states, actions = data["data/state"][:end].astype(float), data["data/action"][:end]
    simulator = PlacedPushT("pusht")
    simulator.start = states[0]
    replayed = [simulator.reset(np.random.default_rng(0))]
    replayed += [simulator.step(action).state for action in actions[:-1]]
    np.testing.assert_allclose(replayed, states, atol=0.01)
