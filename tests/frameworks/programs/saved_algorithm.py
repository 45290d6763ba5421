"""Runs a cuBLASLt algorithm with clusters of four, as a program does that was tuned elsewhere."""

import ctypes
from ctypes import byref, c_float, c_int, c_size_t, c_uint16, c_uint64, c_void_p

import torch
from report import finish, observe

SIDE = 2048
COMPUTE_32F, REAL_32F, REAL_16BF = 68, 0, 14
MAX_WORKSPACE_BYTES, CLUSTER_SHAPE_ID, SHAPE_1X4 = 1, 8, 8
library = ctypes.CDLL("libcublasLt.so.13")


def call(name, *arguments):
    status = getattr(library, "cublasLt" + name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def create(kind, *arguments):
    made = c_void_p()
    call(kind + "Create", byref(made), *arguments)
    return made


def is_right():
    left, right = torch.randint(-1, 2, (2, SIDE, SIDE), device="cuda").bfloat16()
    product = torch.full_like(left, torch.nan)
    workspace = torch.empty(1 << 20, dtype=torch.int8, device="cuda")
    size = c_size_t(len(workspace))
    handle, preference = create(""), create("MatmulPreference")
    operation = create("MatmulDesc", COMPUTE_32F, REAL_32F)
    layout = create("MatrixLayout", REAL_16BF, *3 * [c_uint64(SIDE)])
    call("MatmulPreferenceSetAttribute", preference, MAX_WORKSPACE_BYTES, byref(size), c_size_t(8))
    algo, count = (c_uint64 * 12)(), byref(c_int())
    call("MatmulAlgoGetHeuristic", handle, operation, *4 * [layout], preference, 1, algo, count)
    shape = byref(c_uint16(SHAPE_1X4))
    call("MatmulAlgoConfigSetAttribute", algo, CLUSTER_SHAPE_ID, shape, c_size_t(2))

    a, b, d = ((c_void_p(each.data_ptr()), layout) for each in (right, left, product))
    one, zero, scratch = byref(c_float(1)), byref(c_float(0)), c_void_p(workspace.data_ptr())
    call("Matmul", handle, operation, one, *a, *b, zero, *d, *d, algo, scratch, size, None)
    return torch.equal(product.double(), left.double() @ right.double())


observe("right", is_right)
finish()
