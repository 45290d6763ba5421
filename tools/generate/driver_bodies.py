"""What the exported form of each driver function does."""

from __future__ import annotations

import re

from driver_watch import POLLS, recorded
from prototypes import Prototype

# These read what the program's own stream already knows.
UNTRANSLATED = (
    "cuStreamGetAttribute",
    "cuStreamGetDevice",
    "cuStreamGetFlags",
    "cuStreamGetGreenCtx",
    "cuStreamGetPriority",
)
# These concern the real stream, but queue nothing on it.
PEEKS = ("cuStreamGetCaptureInfo", "cuStreamIsCapturing", "cuStreamUpdateCaptureDependencies")
COPIES = ("cuFabricCpy", "cuMemcpy", "cuMemset")


def stem_of(name: str) -> str:
    """The name that cuGetProcAddress knows the function by."""
    return re.sub(r"(_v\d+)?(_ptsz|_ptds)?$", "", name)


def types_of(function: Prototype) -> list[str]:
    return [p.type for p in function.parameters]


def hook_body(hook: str, function: Prototype, replaced: dict[str, str] | None = None) -> str:
    return f"return hook_{hook}({function.arguments(replaced)});"


def per_thread_streams(function: Prototype) -> dict[str, str]:
    """In a per-thread form, the null stream is the thread's own."""
    if not function.name.endswith("_ptsz"):
        return {}
    return {name: f"{name} ?: CU_STREAM_PER_THREAD" for name in function.names_of_type("CUstream")}


def stream_body(function: Prototype, stream: str) -> str:
    begin = "gate_begin" if function.name.startswith(COPIES) else "lane_begin"
    if stem_of(function.name) in PEEKS:
        begin = "lane_peek"
    given = per_thread_streams(function).get(stream, stream)
    call = f"driver.{function.name}({function.arguments({stream: 'lane.stream'})})"
    call = recorded(function, stem_of(function.name), "lane", call)
    return f"struct lane_op lane;\n\treturn {begin}(&lane, {given}) ?: lane_end(&lane, {call});"


def copy_operands(function: Prototype) -> list[str]:
    operands = []
    for parameter in function.parameters:
        if parameter.type in ("CUdeviceptr", "void*", "const void*"):
            operands.append(f"(CUdeviceptr){parameter.name}")
        elif "CUDA_MEMCPY" in parameter.type:
            operands += [f"COPY_SIDE({parameter.name}, {side})" for side in ("dst", "src")]
    return operands


def copy_body(function: Prototype, functions: dict[str, Prototype]) -> str:
    """A copy or set on the default stream becomes its asynchronous twin, if it has one."""
    stream = "CU_STREAM_PER_THREAD" if function.name.endswith("_ptds") else "CU_STREAM_LEGACY"
    version = "_v2" if "_v2" in function.name else ""
    twin = f"{stem_of(function.name)}Async{version}"
    if twin not in functions:
        twin = twin.removesuffix(version)
    call = f"driver.{function.name}({function.arguments()})"
    has_twin = twin in functions
    if has_twin:
        call = f"copy.op.lane ? driver.{twin}({function.arguments()}, copy.op.stream) : {call}"
    call = recorded(function, stem_of(function.name), "copy.op", call)
    operands = ", ".join(copy_operands(function)) or "0"
    return (
        f"struct copy copy = {{.operands = {{{operands}}}, .has_twin = {int(has_twin)}}};\n"
        f"\treturn copy_begin(&copy, {stream}) ?: copy_end(&copy, {call});"
    )


def body_of(function: Prototype, functions: dict[str, Prototype], hooks: set[str]) -> str | None:
    """None for a function that is not intercepted."""
    name = function.name
    plain = name.removesuffix("_ptsz")
    streams = function.names_of_type("CUstream")
    if name in hooks:
        return hook_body(name, function)
    if plain in hooks:
        return hook_body(plain, function, per_thread_streams(function))
    if f"{name}_v2" in hooks and types_of(functions[f"{name}_v2"]) == types_of(function):
        return hook_body(f"{name}_v2", function)
    if name.endswith("_ptds") or f"{name}_ptds" in functions:
        return copy_body(function, functions)
    if streams and stem_of(name) not in UNTRANSLATED:
        (stream,) = streams
        return stream_body(function, stream)
    if name in POLLS:
        return f"return driver.{name}({function.arguments()});"
    return None
