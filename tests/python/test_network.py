"""Outputs, gradients and optimiser steps against PyTorch, and ResNet-18 against timm."""

import itertools
import json
import math
import subprocess
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import hf_hub_download
from torch.testing import assert_close

import twin

MLP = {
    "architecture": "mlp", "width": 40, "hidden": 72, "depth": 2, "encoder_depth": 1, "heads": 0,
    "motion_gain": 0, "image_side": 24, "image_frames": 1, "horizon": 5, "state_size": 3,
    "camera_count": 0, "text_size": 0, "task_count": 2, "action_size": 3, "state_gates": 1,
}  # fmt: skip
DIT = MLP | {"architecture": "dit", "width": 48, "heads": 3, "image_side": 32, "image_frames": 2}
CASES = {
    "mlp": (MLP, ["cpu", "reference"]),
    "mlp-cameras": (
        MLP | {"camera_count": 2, "text_size": 7, "state_gates": 0},
        ["cpu", "reference"],
    ),
    "mlp-blind-to-state": (MLP | {"camera_count": 1, "state_size": 0}, ["cpu"]),
    "dit": (DIT | {"text_size": 7}, ["cpu", "reference"]),
    "dit-one-token": (DIT | {"horizon": 1}, ["cpu"]),
    "dit-wide-heads": (DIT | {"width": 128, "heads": 2, "horizon": 16}, ["cpu"]),
    "dit-camera": (DIT | {"camera_count": 1}, ["cpu"]),
}


def dump(folder, device, sizes, *resnet):
    path = folder / "dump.safetensors"
    subprocess.run(["dump_network", device, json.dumps(sizes), path, *resnet], check=True)
    return twin.read(path)[1]


def pictures(stored, sizes, camera):
    side = sizes["image_side"]
    return stored[f"images.{camera}"].view(torch.uint8).view(-1, side, side, 3)


def encode(network, stored, sizes):
    images = [pictures(stored, sizes, camera) for camera in range(sizes["camera_count"])]
    return network.encode(stored["state"], images, stored["task"][:, 0].long(), stored["text"])


@contextmanager
def dropping(network, seed):
    """Gives the twin the masks that ops.h defines, layer by layer as it runs."""
    layers = itertools.count()

    def drop(_module, _inputs, output):
        first = (seed * 0x9E3779B9 + next(layers) * 0x85EBCA6B) % 2**32
        bits = np.arange(output.numel(), dtype=np.uint32) + np.uint32(first)
        bits = (bits ^ bits >> 16) * np.uint32(0x7FEB352D)
        bits = (bits ^ bits >> 15) * np.uint32(0x846CA68B)
        assert abs((bits >= 2**30).mean() - 0.75) < 2 / len(bits) ** 0.5
        return output * torch.tensor(bits >= 2**30).view(output.shape) / 0.75

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, twin.Mlp):
                hooks.enter_context(module.activation.register_forward_hook(drop))
        yield


def learning_velocity(network, stored, sizes, update):
    with dropping(network, update):
        seen = encode(network, stored, sizes).repeat_interleave(2, 0)
        return network.velocity(stored["x"], stored["t"], seen)


def motion(network, stored, sizes):
    """Of one midpoint step."""
    seen, x = encode(network, stored, sizes), stored["x"][:3]
    middle = x + network.velocity(x, torch.zeros(3, 1), seen) / 2
    return network.velocity(middle, torch.full((3, 1), 0.5), seen)


def assert_near(ours, theirs, share=1e-4, name=""):
    """Relative to the tensor's own size, so that a small gradient cannot pass by being small."""
    assert theirs.norm() > 0, name
    assert (ours - theirs).norm() <= share * theirs.norm(), name


class Tolerances(NamedTuple):
    call: float = 1e-4
    forward: float = 1e-4
    gradient: float = 3e-4
    camera_gradient: float = 3e-4
    weights: float = 3e-2  # Adam turns rounding in a gradient near zero into a whole step


@pytest.mark.parametrize(
    ("case", "device"), [(case, device) for case in CASES for device in CASES[case][1]]
)
def test_learning_agrees_with_pytorch(tmp_path, case, device):
    sizes = CASES[case][0]
    allowed = Tolerances() if sizes["camera_count"] else Tolerances(weights=1e-2)
    check_learning(dump(tmp_path, device, sizes), sizes, allowed)


def check_learning(stored, sizes, allowed):
    network = twin.load_network(sizes, stored)
    parameters = dict(network.named_parameters())
    start = {name: value.detach().clone() for name, value in parameters.items()}
    average = dict(start)

    def ours(prefix, name):
        return twin.as_parameter(stored[f"{prefix}.{name}"], parameters[name])

    assert_near(stored["packed_motion"], motion(network, stored, sizes), allowed.call, "call")
    assert_near(stored["plain_motion"], motion(network, stored, sizes), allowed.forward, "plain")

    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), weight_decay=5)
    x = stored["x"].requires_grad_()
    for update in range(3):
        velocity = learning_velocity(network, stored, sizes, update)
        loss = torch.nn.functional.mse_loss(velocity, stored["target"])
        optimiser.zero_grad()
        loss.backward()
        assert_close(
            stored["losses"][update], loss, rtol=max(allowed.forward, 1e-3 * bool(update)), atol=0
        )
        if update == 0:
            assert_near(stored["x_gradient"], x.grad, allowed.forward, "x")
            for name, value in parameters.items():
                if not name.endswith("heat.bias"):  # a softmax does not see it
                    share = allowed.camera_gradient if "cameras" in name else allowed.gradient
                    assert_near(ours("gradient", name), value.grad, share, name)

        optimiser.param_groups[0]["lr"] = 1e-4 * (1 + math.cos(math.pi * (update + 1) / 5)) / 2
        optimiser.step()
        decay = min(1 - (update + 1) ** -0.75, 0.5)
        average = {n: torch.lerp(p.detach(), average[n], decay) for n, p in parameters.items()}

    for prefix, theirs in ("trained", parameters), ("average", average):
        assert_near(
            torch.cat([(ours(prefix, name) - start[name]).flatten() for name in start]),
            torch.cat([(theirs[name] - start[name]).flatten() for name in start]),
            allowed.weights,
        )


def test_pretrained_resnet_agrees_with_timm(tmp_path):
    sizes = DIT | {"camera_count": 1, "image_side": 64}
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    stored = dump(tmp_path, "cpu", sizes, weights)

    # Everything but the trunk is the twin's, and the trunk is timm's own, batch norms and all.
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, global_pool="")
    network = twin.load_network(sizes, stored)
    camera = network.cameras[0]
    camera.resnet = model.eval()
    camera.mean = torch.tensor(model.pretrained_cfg["mean"])[:, None, None]
    camera.deviation = torch.tensor(model.pretrained_cfg["std"])[:, None, None]
    theirs = motion(network, stored, sizes)

    assert_near(stored["plain_motion"], theirs)
    assert_near(stored["packed_motion"], theirs)
    camera.resnet.bn1.running_mean += 0.1  # the comparison can tell
    assert (motion(network, stored, sizes) - theirs).norm() > 3e-4 * theirs.norm()
