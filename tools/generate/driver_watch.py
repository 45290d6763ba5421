"""What the recorder sees of each driver function."""

from __future__ import annotations

import re

from prototypes import Prototype

# These can wait for the GPU, so a hang's report may need their caller's stack.
WAITS = re.compile(
    r"cu(\w*(Launch|Synchronize|Destroy|Unload|Reset|Release)|Mem(cpy|set|Alloc|Free|Host|Unmap)"
    r"|(Module|Library)Load|(Module|Kernel)GetFunction|StreamWait|EventRecord|GraphInstantiate)\w*"
)
# These are intercepted only because a program that polls meets a fault there first.
POLLS = ("cuEventQuery",)
# A call to make before the function, or after it has succeeded. {0} is its first argument.
BEFORE = {
    r"cuMemFree(_v2|Async\w*|Host)": "pointers_note_free((CUdeviceptr){0}, 0)",
    r"cuMemUnmap": "pointers_note_free({0}, {1})",
    r"cuGraphExecDestroy": "recorder_forget_graph({0})",
    r"cuStreamDestroy\w*": "recorder_forget_stream({0})",
}
AFTER = {
    r"cuGraphInstantiate\w*": "recorder_note_graph(*{0}, {1})",
    r"cuGraphExecUpdate\w*": "recorder_note_graph({0}, {1})",
    r"cuStreamSynchronize": "recorder_stream_waited({0})",
    r"cuStreamSynchronize_ptsz": "recorder_stream_waited({0} ?: CU_STREAM_PER_THREAD)",
    r"cuCtxSynchronize": "recorder_context_waited(nullptr)",
    r"cuCtxSynchronize_v2": "recorder_context_waited({0})",
}
# The generated calls that queue work, by its kind.
KINDS = {
    "RING_COPY": r"cu(Mem(cpy|set|BatchDecompress)|FabricCpy)\w*",
    "RING_WAIT": r"cu(StreamWaitValue|StreamBatchMemOp|WaitExternalSemaphores)\w*",
    "RING_CALL": r"cu(LaunchHostFunc|Mem\w*Prefetch|StreamWriteValue|SignalExternal)\w*",
}


def recorded(function: Prototype, name: str, op: str, call: str) -> str:
    """Wraps `call`, which queues the function's work on the lane_op `op`."""
    size = next((p.name for p in function.parameters if p.name in ("ByteCount", "size")), "0")
    for kind, pattern in KINDS.items():
        if re.fullmatch(pattern, function.name):
            return f'RECORDED(&{op}, {kind}, "{name}", {size}, {call})'
    return call


def notes(table: dict[str, str], function: Prototype) -> list[str]:
    arguments = [p.name for p in function.parameters]
    return [
        call.format(*arguments)
        for pattern, call in table.items()
        if re.fullmatch(pattern, function.name)
    ]


def watched(function: Prototype, name: str, call: str) -> str:
    """The statements that make `call` and return its result."""
    lines = [
        *(f"{note};" for note in notes(BEFORE, function)),
        f"CUresult outcome = {call};",
        *(f"if (!outcome)\n\t\t{note};" for note in notes(AFTER, function)),
    ]
    if WAITS.fullmatch(function.name):
        begin = f'struct driver_call watch;\n\tdriver_call_begin(&watch, "{name}");'
        lines = [begin, *lines, "driver_call_end(&watch);"]
    return "\n\t".join([*lines, f'return fault_check(outcome, "{name}");'])
