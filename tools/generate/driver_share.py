"""The calls that must tell weight sharing what they write, or keep their memory mapped."""

from __future__ import annotations

import re

from driver_bodies import per_thread_streams, stem_of
from prototypes import Prototype

HEADERS = ("lanes/copy", "share/call", "share/kernels", "share/layer", "share/unshare")
QUEUED = re.compile(
    r"cu(Memcpy|Memset|Stream(WriteValue|WaitValue|BatchMemOp)|MemBatchDecomp|FabricCpy)\w*"
)
# These check addresses, or must not happen in the middle of a pause.
UNQUEUED = re.compile(
    r"cu(StreamBegin(Capture|Recapture)\w*|Graph(Instantiate\w*|ExecUpdate|Upload|Clone)"
    r"|MemGetAccess|TexObjectCreate|TexRefSetAddress(2D)?)"
)
UNFOLLOWED = (
    "cuLaunch",
    "cuLaunchGrid",
    "cuLaunchGridAsync",
    "cuLaunchCooperativeKernelMultiDevice",
)
NODE_BUILDER = re.compile(r"cuGraph(Add\w*Node|\w*NodeSetParams)")
# By the type of a parameter, which is {0} here.
NOTES = {
    "CUDA_KERNEL_NODE_PARAMS_v1": "kernels_note_node({0}->func, {0}->kernelParams, {0}->extra)",
    "CUDA_KERNEL_NODE_PARAMS": "kernels_note_node({0}->func ?: (CUfunction){0}->kern, "
    "{0}->kernelParams, {0}->extra)",
    "CUDA_MEMSET_NODE_PARAMS": "call_note_set(&call, {0}->dst, 0)",
    "CUDA_BATCH_MEM_OP_NODE_PARAMS": "call_note_operations(&call, {0}->paramArray, {0}->count)",
    "CUgraphNodeParams": "call_note_node(&call, {0})",
    "CUstreamBatchMemOpParams": "call_note_operations(&call, {0}, count)",
    "CUDA_MEMCPY3D_BATCH_OP": "call_note_3d_copies(&call, {0}, numOps)",
    "CUDA_FABRIC_COPY_BATCH_OP": "call_note_fabric_copies(&call, {0}, numOps)",
    "CUmemDecompressParams": "call_note_decompressions(&call, {0}, count)",
    **dict.fromkeys(
        ("CUDA_MEMCPY2D", "CUDA_MEMCPY3D", "CUDA_MEMCPY3D_PEER"),
        "call_note_copy(&call, COPY_SIDE({0}, dst), 0, 0)",
    ),
}
PLAIN_COPIES = ("cuMemcpy", "cuMemcpyAsync", "cuMemcpyDtoD", "cuMemcpyDtoDAsync")


def note_of(function: Prototype) -> str:
    """The statement that notes what the function writes; empty if it writes no device memory."""
    stem = stem_of(function.name)
    names = [p.name for p in function.parameters]
    if stem in UNFOLLOWED:
        return f'unshare_forever("the parameters of {stem} cannot be followed");'
    if stem == "cuMemcpy3DWithAttributesAsync":
        return "call_note_3d_copies(&call, op, 1);"
    for parameter in function.parameters:
        note = NOTES.get(parameter.type.removeprefix("const ").removesuffix("*"))
        if note:
            return f"if ({parameter.name}) {note.format(parameter.name)};"
    if "dsts" in names:
        return "call_note_copies(&call, dsts, sizes, count);"
    if stem.startswith("cuStreamWriteValue"):
        return "call_note_set(&call, addr, 0);"
    if names[0] not in ("dst", "dstDevice"):
        return ""
    if width := re.fullmatch(r"cuMemsetD(8|16|32)(Async)?", stem):
        return f"call_note_set(&call, dstDevice, N * {int(width[1]) // 8});"
    if stem.startswith("cuMemset"):
        return "call_note_set(&call, dstDevice, 0);"
    source = f"(CUdeviceptr){names[1]}" if names[1] in ("src", "srcHost") else "0"
    size = "size" if "size" in names else "ByteCount"
    return f"call_note_copy(&call, {names[0]}, {source}, {size});"


def is_layered(function: Prototype) -> bool:
    stem = stem_of(function.name)
    # The first versions take 32-bit addresses, which cannot lie in pages.
    if re.search(r"(CUdeviceptr|CUDA_MEMCPY\dD)_v1", function.declarations):
        return False
    if NODE_BUILDER.fullmatch(stem):
        return bool(note_of(function))
    return bool(QUEUED.fullmatch(stem) or UNQUEUED.fullmatch(stem)) or stem in UNFOLLOWED


def peer_form(function: Prototype) -> str:
    suffix = re.sub(r".*?(_pt[sd][zs])?$", r"\1", function.name, count=1)
    target, source, *rest = (p.name for p in function.parameters)
    name = f"cuMemcpyPeer{'Async' if 'Async' in function.name else ''}{suffix}"
    arguments = ", ".join([target, "owners[0]", source, "owners[1]", *rest])
    return f"call_crosses_gpus({target}, {source}, owners) ? driver_real.{name}({arguments}) : "


def layer_of(function: Prototype) -> str:
    stem = stem_of(function.name)
    stream = next(iter(function.names_of_type("CUstream")), "CU_STREAM_LEGACY")
    start = "SHARE_UNQUEUED"
    if QUEUED.fullmatch(stem) or stem in UNFOLLOWED:
        start = f"SHARE_QUEUED({per_thread_streams(function).get(stream, stream)})"
    if start.endswith("(CU_STREAM_LEGACY)"):
        start = "SHARE_IMMEDIATE"
    real = f"driver_real.{function.name}({function.arguments()})"
    owners = ""
    if stem in PLAIN_COPIES:
        owners, real = "\tCUcontext owners[2];\n", peer_form(function) + real
    return (
        f"static CUresult layer_{function.name}({function.declarations})\n{{\n"
        f"\tstruct share_call call = {start};\n{owners}"
        f"\twhile (call_prepare(&call)) {{ {note_of(function)} }}\n"
        f"\treturn call.result ?: call_end(&call, {real});\n}}\n"
    )


def share_source(functions: dict[str, Prototype]) -> str:
    layered = [f for _, f in sorted(functions.items()) if is_layered(f)]
    installs = "".join(f"\tLAYER({f.name});\n" for f in layered)
    return "\n".join(
        [
            "".join(f'#include "shim/{header}.h"\n' for header in HEADERS),
            *map(layer_of, layered),
            f"void calls_layer(void)\n{{\n{installs}}}\n",
        ]
    )
