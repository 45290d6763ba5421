"""Runs cuBLAS's and cuDNN's kernels on many shapes, and names those whose result is wrong.

Operands are small integers, so sums are exact in any order. The libraries choose kernels by the
shape and the SM count, and one that leaves part of its output unwritten shows as NaN.
"""

import random

import torch
from report import finish, observe
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

SIDES = [8, 64, 200, 768, 1024, 1536, 2048, 3000, 4096, 5120]
choices = random.Random(0)
torch.manual_seed(0)
torch.backends.cuda.matmul.allow_tf32 = True


def integers(*shape, dtype=torch.bfloat16):
    """Mostly zeros, so that sums stay below 256."""
    return (torch.randint(-4, 5, shape, device="cuda") / 4).trunc().to(dtype)


def on_nan(operation):
    """Runs it where the allocator's free blocks hold NaN, in every floating type."""
    torch.cuda.empty_cache()
    blocks = [
        torch.full((size,), -1, dtype=torch.int8, device="cuda") for size in [1 << 28, 1 << 20]
    ]
    del blocks
    return operation()


def agrees(actual, expected, tolerance=0.25):
    return bool(((actual.double() - expected).abs() <= tolerance).all())


def is_right_product(operation, dtype, m, n, k):
    left, right, bias = (integers(*shape, dtype=dtype) for shape in [(m, k), (n, k), (n,)])
    expected = left.double() @ right.double().T
    return agrees(on_nan(lambda: operation(left, right, bias)), expected + bias)


def eight_bit(left, right, bias):
    left, right = (functional.pad(each, (0, -each.shape[1] % 16)) for each in (left, right))
    right = functional.pad(right, (0, 0, 0, -len(right) % 16))
    left, right = (each.to(torch.float8_e4m3fn) for each in (left, right))
    one = torch.ones((), device="cuda")
    return torch._scaled_mm(left, right.T, one, one, out_dtype=bias.dtype)[:, : len(bias)] + bias


def batched(left, right, bias):
    return (left.unflatten(0, (4, -1)) @ right.T.expand(4, -1, -1)).flatten(0, 1) + bias


PRODUCTS = {
    "mm": lambda left, right, bias: left @ right.T + bias,
    "plain": lambda left, right, bias: left @ right.T.contiguous() + bias,
    "linear": functional.linear,
    "batched": batched,
}


def wrong_products(operation, dtype):
    shapes = [choices.choices(SIDES, k=3) for _ in range(10)] + [[8192, 1024, 4096]]
    return [shape for shape in shapes if not is_right_product(operation, dtype, *shape)]


def with_gradients(operation, operands, gradient):
    operands = [each.detach().requires_grad_() for each in operands]
    result = operation(*operands)
    return [result, *torch.autograd.grad(result, operands, gradient)]


def is_right_both_ways(operation, operands, gradient, tolerance):
    """The reference is in double precision, and is computed without cuDNN."""
    actual = on_nan(lambda: with_gradients(operation, operands, gradient))
    with torch.backends.cudnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH):
        expected = with_gradients(
            operation, [each.double() for each in operands], gradient.double()
        )
    return all(agrees(a, e, tolerance + e.abs() / 128) for a, e in zip(actual, expected))


def is_right_convolution(batch, inputs, outputs, side, window):
    images, filters, gradient = (
        integers(*shape).to(memory_format=torch.channels_last)
        for shape in [
            (batch, inputs, side, side),
            (outputs, inputs, window, window),
            (batch, outputs, side, side),
        ]
    )

    def convolve(*operands):
        return functional.conv2d(*operands, padding=window // 2)

    return is_right_both_ways(convolve, [images, filters], gradient, 0.25)


def wrong_convolutions():
    layers = [(64, 256, 56), (128, 128, 28), (256, 1024, 14), (512, 512, 7), (1024, 256, 14)]
    shapes = [(batch, *layer, window) for layer in layers for batch, window in [(32, 1), (16, 3)]]
    return [shape for shape in shapes if not is_right_convolution(*shape)]


def is_right_attention(*shape):
    *operands, gradient = (integers(*shape) for _ in range(4))
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return is_right_both_ways(functional.scaled_dot_product_attention, operands, gradient, 0.02)


def wrong_attention():
    shapes = [(4, 12, 512, 64), (1, 16, 1024, 128), (8, 8, 200, 64)]
    return [shape for shape in shapes if not is_right_attention(*shape)]


# These come first, as PyTorch may abort when it exits right after a backward pass.
observe("convolution", wrong_convolutions)
observe("attention", wrong_attention)
for name, operation in PRODUCTS.items():
    for dtype in (torch.bfloat16, torch.half, torch.float):
        observe(f"{name} {dtype}", wrong_products, operation, dtype)
observe("eight_bit", wrong_products, eight_bit, torch.bfloat16)
finish()
