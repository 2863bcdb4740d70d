"""The twin in PyTorch and ONNX Runtime, in each of the ways that could be fastest.

The peers are spared some of our work: their source samples and training batches are ready-made,
and they train without dropout.
"""

import copy
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

import twin

type Array = NDArray[Any]

warnings.simplefilter("ignore")  # the exporter and the compiler talk a lot
logging.disable(logging.WARNING)


class OnednnLinear(nn.Linear):
    """PyTorch's products go to MKL, which is slow on AMD. Its convolutions go to oneDNN."""

    def forward(self, x: Tensor) -> Tensor:
        # From 16 images up, a 1 x 1 convolution is never turned back into a product.
        column = x.reshape(16, -1, 1, self.in_features).permute(0, 3, 1, 2)
        y = F.conv2d(column, self.weight[:, :, None, None], self.bias)
        return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.out_features)


def in_torch(call: Callable[..., Tensor], inputs: list[Array], threads: int) -> Callable[[], Array]:
    tensors = [torch.from_numpy(array) for array in inputs]

    def work() -> Array:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        with torch.inference_mode():
            return call(*tensors).numpy()

    return work


def in_onnx_runtime(model: Path, inputs: list[Array], threads: int) -> Callable[[], Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {entry.name: array for entry, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def calls(
    call: twin.Call, inputs: list[Array], threads: int, folder: Path
) -> dict[str, Callable[[], Array]]:
    call.eval().requires_grad_(False)
    model = folder / "call.onnx"
    torch.onnx.export(call, tuple(map(torch.from_numpy, inputs)), model, verbose=False)
    options: dict[str, Any] = {"freezing": True, "cpp_wrapper": True}
    torch.compiler.reset()
    compiled = torch.compile(copy.deepcopy(call), options=options)
    tuned = torch.compile(copy.deepcopy(call), options=options | {"max_autotune": True})
    works = {
        "PyTorch, eager": in_torch(call, inputs, threads),
        "PyTorch, compiled": in_torch(compiled, inputs, threads),
        "PyTorch, compiled and autotuned": in_torch(tuned, inputs, threads),
        "ONNX Runtime": in_onnx_runtime(model, inputs, threads),
    }
    if threads > 1:  # a small network can be faster without the others
        works["ONNX Runtime, one thread"] = in_onnx_runtime(model, inputs, 1)
    return works


def update(network: twin.Network, batch: int, draws: int, mode: str | None) -> Callable[[], Tensor]:
    """Trains the network where it lies, and gives the loss. `mode` is torch.compile's, if any."""
    sizes, device = network.sizes, network.tasks.device
    with device:
        state, task = torch.randn(batch, 2 * sizes.state_size), torch.zeros(batch, dtype=torch.long)
        shape = (batch * sizes.image_frames, sizes.image_side, sizes.image_side, 3)
        images = [torch.randint(256, shape, dtype=torch.uint8) for _ in range(sizes.camera_count)]
        x, target = torch.randn(2, batch * draws, sizes.horizon * sizes.action_size)
        t = torch.rand(batch * draws, 1)

    def loss(state: Tensor, x: Tensor, t: Tensor, target: Tensor, *images: Tensor) -> Tensor:
        seen = network.encode(state, images, task, None)
        seen = seen.repeat_interleave(draws, 0) if draws > 1 else seen
        return F.mse_loss(network.velocity(x, t, seen), target)

    on_gpu = device.type == "cuda"
    forward = torch.compile(loss, mode=mode) if mode else loss
    weights: list[Tensor] = list(network.parameters())
    average = [weight.detach().clone() for weight in weights]
    optimiser = torch.optim.AdamW(weights, 1e-5, fused=True, capturable=on_gpu)

    def work() -> Tensor:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            miss = forward(state, x, t, target, *images)
        torch.autograd.backward(miss)
        optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(average, weights, 1e-3)
        return miss.detach()

    return work


def with_onednn_products(network: twin.Network) -> twin.Network:
    for module in network.modules():
        if type(module) is nn.Linear and min(module.weight.shape) >= 256:
            module.__class__ = OnednnLinear
    return network


def updates(path: Path, batch: int, draws: int, threads: int) -> dict[str, Callable[[], Tensor]]:
    """ONNX Runtime does not train."""
    torch.set_num_threads(threads)
    works = {}
    for name, mode in ("PyTorch, eager", None), ("PyTorch, compiled", "default"):
        works[name] = update(twin.read_network(path), batch, draws, mode)
        network = with_onednn_products(twin.read_network(path))
        works[f"{name}, products on oneDNN"] = update(network, batch, draws, mode)
    return works
