"""Policies that need no training. Worker processes import them from here."""

import warnings

import numpy as np

import tops
from tops.eval.metaworld import MetaWorld


class StandIn:
    """Takes the arguments of tops.Policy, and has its attributes."""

    def __init__(self, path=None, solver=None, steps=None, **attributes):
        self.solver, self.steps = solver or "schedule", steps or 1
        self.evaluations = 2 * self.steps
        self.inputs = {"state": (39,)}
        self.columns = {"state": None}
        self.config = {"inputs": []}
        self.tasks = [""]
        self.action_names = ["a", "b", "c", "d"]
        vars(self).update(attributes)

    def reset(self, seed=None):
        self.random = np.random.default_rng(seed)


class Still(StandIn):
    def step(self, obs, instruction=None):
        return np.zeros(4, np.float32)


class Experts(StandIn):
    """Meta-World's scripted experts, chosen by the instruction alone."""

    def __init__(self, *arguments, names=None, **options):
        from metaworld.policies import ENV_POLICY_MAP

        super().__init__(*arguments, **options)
        names = names or {text: name for name, text in MetaWorld.instructions.items()}
        self.experts = {text: ENV_POLICY_MAP[name]() for text, name in names.items()}
        self.tasks = list(names)

    def step(self, obs, instruction=None):
        if instruction not in self.experts:
            raise tops.InstructionError(instruction)
        (state,) = obs.values()
        with warnings.catch_warnings(action="ignore"):
            return self.experts[instruction].get_action(state.copy())


class Jostler(StandIn):
    """Shoves the Push-T block at random, so its score depends on every source of randomness."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.inputs, self.columns = {"pose": (2,)}, {"pose": [2, 3]}
        self.action_names = ["x", "y"]
        print("a banner, which must not reach the results")

    def step(self, obs, instruction=None):
        return (obs["pose"] + 256) / 2 + self.random.normal(0, 60, 2)
