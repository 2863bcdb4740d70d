"""The networks of tops, written again in PyTorch. They load the same weights.

Tests hold the C code to these, and the benchmark gives them to the peers.
"""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

type Sizes = SimpleNamespace  # the "network" entry of a policy's configuration


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The configuration and the tensors of any file that tops writes."""
    with safe_open(path, "pt") as file:
        names = file.keys()
        return json.loads(file.metadata()["config"]), {n: file.get_tensor(n) for n in names}


def norm(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=1e-6)


def waves(x: Tensor, turns: Tensor) -> Tensor:
    angles = 2 * math.pi * turns[:, None] * x[:, None, :]
    return torch.cat([angles.sin(), angles.cos()], 2).flatten(1)


def geometric(lowest: float, ratio: float, count: int) -> Tensor:
    return torch.tensor([lowest * ratio**i for i in range(count)])


class Mlp(nn.Sequential):
    def __init__(self, inputs: int, hidden: int, outputs: int, activation: nn.Module) -> None:
        super().__init__()
        self.add_module("up", nn.Linear(inputs, hidden))
        self.add_module("activation", activation)
        self.add_module("down", nn.Linear(hidden, outputs))


class LightCnn(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.modulation = nn.Linear(sizes.width, 6 * 64)
        self.patches = nn.Conv2d(3, 32, 4, 4)
        self.down = nn.Conv2d(32, 64, 3, 2, 1)
        self.blocks = nn.ModuleList(nn.Conv2d(64, 64, 3, 1, 1) for _ in range(2))
        self.heat = nn.Conv2d(64, 32, 1)
        self.where = nn.Linear(64, sizes.width)
        self.what = nn.Linear(64, sizes.width)

    def forward(self, pictures: Tensor, task: Tensor) -> Tensor:
        parts = self.modulation(task)[:, None, None].chunk(6, -1)

        def attend(x: Tensor, i: int) -> Tensor:
            x = norm(x.permute(0, 2, 3, 1)) * (1 + parts[2 * i]) + parts[2 * i + 1]
            return torch.permute(x.relu(), (0, 3, 1, 2))

        x = self.down(self.patches((pictures - 0.5) / 0.25).relu())
        for i, block in enumerate(self.blocks):
            x = x + block(attend(x, i))
        x = attend(x, 2)
        heat = self.heat(x)
        shares = heat.flatten(2).softmax(2).view(heat.shape)
        places = (2 * torch.arange(heat.shape[-1], device=x.device) + 1) / heat.shape[-1] - 1
        points = torch.cat([shares.sum(2) @ places, shares.sum(3) @ places], 1)
        return torch.add(self.where(points), self.what(x.mean((2, 3))))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.downsample = nn.Sequential(*[nn.Conv2d(inputs, outputs, 1, 2)] * (stride - 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.conv2(self.conv1(x).relu()) + self.downsample(x))


class Resnet18(nn.Module):
    """With its frozen batch norms folded into the convolutions."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
        self.deviation = torch.tensor([0.229, 0.224, 0.225])[:, None, None]
        self.resnet = nn.Sequential()
        self.resnet.add_module("conv1", nn.Conv2d(3, 64, 7, 2, 3))
        self.resnet.add_module("pool", nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1)))
        for i, (a, b) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
            layer = nn.Sequential(ResidualBlock(a, b), ResidualBlock(b, b))
            self.resnet.add_module(f"layer{i}", layer)
        self.output = nn.Linear(512 * sizes.image_frames, sizes.width)

    def forward(self, pictures: Tensor, task: Tensor) -> Tensor:
        features = self.resnet((pictures - self.mean) / self.deviation).mean((2, 3))
        return F.linear(features.view(len(task), -1), self.output.weight, self.output.bias)


class Network(nn.Module):
    """`encode` runs once for an observation, and `velocity` for each evaluation."""

    def __init__(self, sizes: Sizes, camera: type[LightCnn | Resnet18]) -> None:
        super().__init__()
        self.sizes = sizes
        self.tasks = nn.Parameter(torch.empty(sizes.task_count, sizes.width))
        self.text = nn.Linear(sizes.text_size, sizes.width) if sizes.text_size else None
        self.cameras = nn.ModuleList(camera(sizes) for _ in range(sizes.camera_count))

    def encode(
        self, state: Tensor, images: Sequence[Tensor], task: Tensor, text: Tensor | None
    ) -> Tensor:
        """Each camera's images are uint8 (observations * frames, side, side, 3)."""
        vector = F.embedding(task, self.tasks) + (self.text(text) if self.text else 0)
        h: Tensor = vector + (self.sense(state, vector) if self.sizes.state_size else 0)
        for camera, pictures in zip(self.cameras, images, strict=True):
            h = h + camera(pictures.permute(0, 3, 1, 2).float() / 255, vector)
        return h

    def sense(self, state: Tensor, task: Tensor) -> Tensor:
        raise NotImplementedError

    def velocity(self, x: Tensor, t: Tensor, seen: Tensor) -> Tensor:
        raise NotImplementedError


class MlpNetwork(Network):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes, LightCnn)
        width, size = sizes.width, sizes.horizon * sizes.action_size
        if sizes.state_size:
            self.gates = nn.Linear(width, 2 * sizes.state_size) if sizes.state_gates else None
            self.state = nn.Linear(2 * sizes.state_size, width)
            self.wave = nn.Linear(4 * sizes.state_size, width)
        self.encoder, self.blocks = (
            nn.ModuleList(Mlp(width, sizes.hidden, width, nn.SiLU()) for _ in range(depth))
            for depth in (sizes.encoder_depth, sizes.depth)
        )
        self.state_turns, self.time_turns = torch.tensor([0.5]), geometric(0.25, 1.6, 8)
        self.time, self.input = nn.Linear(16, width), nn.Linear(size, width)
        self.gain, self.skip = nn.Linear(16, size), nn.Linear(16, size)
        self.output = nn.Linear(width, size)

    def sense(self, state: Tensor, task: Tensor) -> Tensor:
        gated = state * (1 + self.gates(task)) if self.gates else state
        return torch.add(self.state(gated), self.wave(waves(state, self.state_turns)))

    def encode(
        self, state: Tensor, images: Sequence[Tensor], task: Tensor, text: Tensor | None
    ) -> Tensor:
        h = super().encode(state, images, task, text)
        for block in self.encoder:
            h = h + block(norm(h))
        return h

    def velocity(self, x: Tensor, t: Tensor, seen: Tensor) -> Tensor:
        time = waves(t, self.time_turns)
        h = seen + self.time(time) + self.input(x)
        for block in self.blocks:
            h = h + block(norm(h))
        return torch.addcmul(self.output(norm(h)) * (1 + self.gain(time)), x, self.skip(time))


class DitBlock(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.modulation = nn.Linear(sizes.width, 6 * sizes.width)
        self.qkv = nn.Linear(sizes.width, 3 * sizes.width)
        self.projection = nn.Linear(sizes.width, sizes.width)
        self.mlp = Mlp(sizes.width, sizes.hidden, sizes.width, nn.GELU())

    def forward(self, h: Tensor, condition: Tensor) -> Tensor:
        parts = self.modulation(condition)[:, None].chunk(6, 2)
        shift, scale, gate = parts[:3]
        qkv = self.qkv(norm(h) * (1 + scale) + shift).unflatten(2, (3, self.heads, -1))
        mixed = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4).unbind())
        h = h + gate * self.projection(mixed.transpose(1, 2).flatten(2))
        shift, scale, gate = parts[3:]
        return torch.addcmul(h, gate, self.mlp(norm(h) * (1 + scale) + shift))


class DitNetwork(Network):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes, Resnet18)
        width = sizes.width
        if sizes.state_size:
            self.state = Mlp(2 * sizes.state_size, width, width, nn.SiLU())
        self.time_turns = geometric(0.1 / (2 * math.pi), 10000 ** (1 / 128), 128)
        self.time = Mlp(256, width, width, nn.SiLU())
        self.input = nn.Linear(sizes.action_size, width)
        self.positions = nn.Parameter(torch.empty(sizes.horizon, width))
        self.blocks = nn.ModuleList(DitBlock(sizes) for _ in range(sizes.depth))
        self.modulation = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, sizes.action_size)

    def sense(self, state: Tensor, task: Tensor) -> Tensor:
        return torch.as_tensor(self.state(state))

    def velocity(self, x: Tensor, t: Tensor, seen: Tensor) -> Tensor:
        condition = F.silu(seen + self.time(waves(t, self.time_turns)))
        h = self.input(x.view(len(x), self.sizes.horizon, -1)) + self.positions
        for block in self.blocks:
            h = block(h, condition)
        shift, scale = self.modulation(condition)[:, None].chunk(2, 2)
        return torch.flatten(self.output(norm(h) * (1 + scale) + shift), 1)


def as_parameter(stored: Tensor, like: Tensor) -> Tensor:
    """tops stores every parameter as a matrix, and a convolution's with channels last."""
    if like.ndim == 4:
        return stored.view(like.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)
    return stored.view(like.shape)


def load_network(sizes: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Network:
    kind = DitNetwork if sizes["architecture"] == "dit" else MlpNetwork
    network = kind(SimpleNamespace(**sizes))
    stored = {n.removeprefix("network."): t for n, t in tensors.items() if n.startswith("network.")}
    for name, parameter in network.named_parameters():
        parameter.data = as_parameter(stored.pop(name), parameter).clone()
    if stored:
        raise ValueError(f"the twin lacks {sorted(stored)}")
    return network


def read_network(path: Path) -> Network:
    config, tensors = read(path)
    return load_network(config["network"], tensors)


def move[M: nn.Module](module: M, device: str) -> M:
    """With the constants that it holds beside its parameters."""
    for part in module.modules():
        for name, value in list(vars(part).items()):
            if not name.startswith("_"):
                setattr(part, name, tree_map_only(Tensor, lambda x: x.to(device), value))
    return module.to(device)


class Call(nn.Module):
    """A whole call of a policy's first task, in one schedule-aware step from a given source.

    It takes the last two frames of state, and each camera's frames already resized.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        config, self.stored = read(path)
        if len(self.stored["coding.rotations"]):
            raise ValueError("the twin does not decode rotations")
        self.network = load_network(config["network"], self.stored)
        has_text = config["network"]["text_size"]
        self.text = self.stored["language.embeddings"][:1] if has_text else None

        counts, entry = self.stored["flow.entries"][:, 2], int(self.stored["flow.tasks"][0])
        first, end = counts[:entry].sum(), counts[: entry + 1].sum()
        self.directions = self.stored["flow.directions"][first:end]
        rho = self.stored["flow.rho"][first:end].flatten()
        self.extra_steps = [(1 - (rho / 2).exp() / 2) / (1 - rho) - 0.5, 1 / (2 - rho) - 0.5]

    def normalise(self, frames: Tensor) -> Tensor:
        low, high = self.stored["state.low"], self.stored["state.high"]
        frames = frames.clamp(low - 0.1 * (high - low), high + 0.1 * (high - low))
        past, present = (frames - self.stored["state.centre"]) / self.stored["state.scale"]
        if gain := self.network.sizes.motion_gain:
            past = (gain * (present - past)).clamp(-2, 2)
        return torch.cat([past, present])[None]

    def forward(self, source: Tensor, frames: Tensor, *images: Tensor) -> Tensor:
        task = source.new_zeros(1, dtype=torch.long)
        seen = self.network.encode(self.normalise(frames), images, task, self.text)
        x = source.view(1, -1)
        for t, extra in zip((0.0, 0.5), self.extra_steps, strict=True):
            v = self.network.velocity(x, x.new_full((1, 1), t), seen)
            x = x + v / 2 + (v @ self.directions.T * extra) @ self.directions

        base = self.stored["coding.base"].long()
        origin = self.stored["coding.centre"] + F.pad(frames[1], (1, 0))[base + 1]
        actions = x.view(source.shape) * self.stored["coding.scale"] + origin
        return actions.clamp(self.stored["action.low"], self.stored["action.high"])
