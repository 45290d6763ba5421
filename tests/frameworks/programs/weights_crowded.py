"""Loads 2 GiB of weights. With a number, it instead fills the GPU but for that many GiB."""

import atexit
import sys

import crew
import torch
from report import finish, observe

TENSORS = 16
FLOATS = 32 << 20


def load():
    weights.extend((first + index).cuda() for index in range(TENSORS))
    return sum(tensor.nbytes for tensor in weights) >> 30


def are_right():
    return all(
        torch.equal(tensor.cpu(), first + index) and tensor.max().item() == first.max() + index
        for index, tensor in enumerate(weights)
    )


atexit.register(crew.leave)
torch.zeros(1, device="cuda")
crew.meet("started")
if sys.argv[1]:
    free, _ = torch.cuda.mem_get_info()
    ballast = torch.empty(free - (int(sys.argv[1]) << 30), dtype=torch.uint8, device="cuda")
crew.meet("crowded")
if not sys.argv[1]:
    torch.manual_seed(0)
    first, weights = torch.randn(FLOATS), []
    observe("gib", load)
    observe("right", are_right)
crew.meet("loaded")
finish()
