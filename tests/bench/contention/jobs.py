"""The PyTorch jobs that workers run. Building one returns its step.

An urgent step is one request and ends by reading a result back. Any other step only queues work.
Nothing is tuned by timing, since workers start together and would each pick different kernels.
"""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

Step = Callable[[], object]

DEVICE = torch.device("cuda")
GEMM_SIZE = 8192
HEAD_WIDTH = 64
VOCABULARY = 16384
PROMPT_TOKENS = 128
TOKENS_PER_REQUEST = 3
UNTUNED = {
    "triton.autotune_pointwise": False,
    "shape_padding": False,
    "dynamic_scale_rblock": False,
}

# The seconds that each reading of a result took. Whoever times the requests empties it.
waits: list[float] = []


def read_back(result: Tensor) -> float:
    start = time.monotonic()
    value = result.item()
    waits.append(time.monotonic() - start)
    return value


def vision_model(name: str) -> nn.Module:
    import torchvision

    with DEVICE:
        return torchvision.models.get_model(name).to(memory_format=torch.channels_last)


def images(batch: int, side: int) -> Tensor:
    return torch.randn(batch, 3, side, side, device=DEVICE).to(memory_format=torch.channels_last)


def training(loss_of: Callable[[], Tensor], optimizer: torch.optim.Optimizer) -> Step:
    def step() -> None:
        with torch.autocast(DEVICE.type, torch.bfloat16):
            loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def vision_training(name: str, batch: int, side: int) -> Step:
    model = vision_model(name)
    inputs, labels = images(batch, side), torch.randint(1000, (batch,), device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def on_first(count: int) -> Step:
        return training(
            lambda: functional.cross_entropy(model(inputs[:count]), labels[:count]), optimizer
        )

    # This loads the libraries. Full batches in all workers at once would not fit in memory.
    on_first(2)()
    return on_first(batch)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, state: Tensor, cache: "Tensor | None" = None) -> Tensor:
        """With a cache of keys and values, `state` is one token, which fills the last place."""
        parts = self.project(state).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        query, keys, values = parts.unbind()
        if cache is not None:
            cache[:, :, :, -1:] = parts[1:]
            keys, values = cache.unbind()
        seen = functional.scaled_dot_product_attention(query, keys, values, is_causal=cache is None)
        state = state + self.merge(seen.transpose(1, 2).flatten(2))
        return state + self.feed(state)


class Transformer(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        with DEVICE:
            self.embed = nn.Embedding(VOCABULARY, width)
            self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
            self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, VOCABULARY, bias=False))


@torch.no_grad()
def resnet_graph() -> Step:
    model, inputs = vision_model("resnet50").eval().half(), images(4, 224).half()
    for _ in range(2):
        model(inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = model(inputs)[0, 0]

    # The graph reads the model and the inputs, but does not keep them alive.
    def request(_operands: object = (model, inputs)) -> float:
        graph.replay()
        return read_back(result)

    return request


def resnet_eager() -> Step:
    model, inputs = vision_model("resnet50").eval().half(), images(1, 224).half()

    @torch.inference_mode()
    def request() -> float:
        return read_back(model(inputs)[0, 0])

    request()
    return request


def decoding() -> Step:
    width, depth = 768, 4
    model = Transformer(width, depth).half()
    shape = (depth, 2, 1, width // HEAD_WIDTH, PROMPT_TOKENS + TOKENS_PER_REQUEST, HEAD_WIDTH)
    caches = torch.randn(shape, dtype=torch.half, device=DEVICE)
    first = torch.zeros(1, 1, dtype=torch.long, device=DEVICE)

    @torch.inference_mode()
    def request() -> list[float]:
        token, answer = first, []
        for position in range(PROMPT_TOKENS, PROMPT_TOKENS + TOKENS_PER_REQUEST):
            state = model.embed(token)
            for block, cache in zip(model.blocks, caches[..., : position + 1, :]):
                state = block(state, cache)
            token = model.head(state).argmax(2)
            answer.append(read_back(token))
        return answer

    request()
    return request


def gemm() -> Step:
    left, right, product = torch.randn(3, GEMM_SIZE, GEMM_SIZE, dtype=torch.bfloat16, device=DEVICE)
    torch.mm(left, right, out=product)
    return lambda: torch.mm(left, right, out=product)


def compiled_training() -> Step:
    model = Transformer(width=1024, depth=6)
    tokens, labels = torch.randint(VOCABULARY, (2, 8, 1024), device=DEVICE)
    # The blocks share one compiled function, which is much quicker to build than the whole model.
    for block in model.blocks:
        block.compile(options=UNTUNED)

    @torch.compile(options=UNTUNED)
    def loss_from(state: Tensor) -> Tensor:
        return functional.cross_entropy(model.head(state).flatten(0, 1), labels.flatten())

    def loss_of() -> Tensor:
        state = model.embed(tokens)
        for block in model.blocks:
            state = block(state)
        return loss_from(state)

    step = training(loss_of, torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True))
    step()
    return step


JOBS: dict[str, Callable[[], Step]] = {
    "resnet_graph": resnet_graph,
    "resnet_eager": resnet_eager,
    "decoding": decoding,
    "gemm": gemm,
    "resnet_training": lambda: vision_training("resnet50", batch=256, side=224),
    "small_training": lambda: vision_training("resnet18", batch=128, side=64),
    "compiled_training": compiled_training,
}
