"""The twin in PyTorch on a GPU, in each of the ways that could be fastest.

Calls are in fp16, and updates in bf16 with float32 master weights, as ours are. A graph holds a
whole call, copies included, or a whole update, optimiser included.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

import peers
import twin


class Way(NamedTuple):
    mode: str | None  # of torch.compile
    in_graph: bool


WAYS = {
    "PyTorch, eager": Way(None, in_graph=False),
    "PyTorch, CUDA graph": Way(None, in_graph=True),
    "PyTorch, compiled, CUDA graph": Way("default", in_graph=True),
    "PyTorch, autotuned, CUDA graph": Way("max-autotune-no-cudagraphs", in_graph=True),
}

torch.backends.cudnn.benchmark = True
torch.set_float32_matmul_precision("high")


def finished(work: Callable[[], object], way: Way) -> Callable[[], None]:
    """Does the work and waits for it."""
    if way.in_graph:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                work()
        with torch.cuda.graph(graph, stream=stream):
            work()
    start = graph.replay if way.in_graph else work
    wait = torch.cuda.current_stream().synchronize

    def run() -> None:
        start()
        wait()

    run.keeps = work  # type: ignore[attr-defined]  # the graph does not own what it reads
    return run


def call(path: Path, inputs: list[peers.Array], name: str) -> Callable[[], peers.Array]:
    way = WAYS[name]
    model = twin.move(twin.Call(path), "cuda").eval().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Conv2d):
            module.half()
    options = torch._inductor.list_mode_options(way.mode or "default") | {"freezing": True}
    forward = torch.compile(model, options=options) if way.mode else model
    pinned = [torch.from_numpy(array).pin_memory() for array in inputs]
    staged = [tensor.numpy() for tensor in pinned]
    chunk = torch.empty_like(pinned[0]).pin_memory()

    def work() -> None:
        with torch.no_grad(), torch.autocast("cuda", torch.float16, cache_enabled=False):
            on_gpu = [tensor.to("cuda", non_blocking=True) for tensor in pinned]
            chunk.copy_(forward(*on_gpu), non_blocking=True)

    run, result = finished(work, way), chunk.numpy()

    def whole_call() -> peers.Array:
        for stage, array in zip(staged, inputs, strict=True):
            stage[...] = array
        run()
        return result

    return whole_call


def update(path: Path, batch: int, draws: int, name: str) -> Callable[[], None]:
    way = WAYS[name]
    network = twin.move(twin.read_network(path), "cuda")
    work: Callable[[], Tensor] = peers.update(network, batch, draws, way.mode)
    return finished(work, way)
