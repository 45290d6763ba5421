"""Write the simulated driver's exports from NVIDIA's headers.

Every function of cuda.h is exported. One that the simulator defines as impl_NAME runs under the
lock, in its plain and per-thread forms; one that it defines as NAME is left alone; the rest say
that they are not simulated.

Usage: generate.py OUTPUT PREPROCESSED_HEADERS SOURCE...
OUTPUT is impl.h, errors.h, exports.c or VERSION.map, the linker script for that driver version.
"""

import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

SKIPPED_IN_BENCHMARKS = {
    "cuEventQuery",
    "cuEventRecord",
    "cuGraphLaunch",
    "cuLaunchCooperativeKernel",
    "cuLaunchKernel",
    "cuLaunchKernelEx",
    "cuStreamQuery",
    "cuThreadExchangeStreamCaptureMode",
}


@dataclass
class Function:
    name: str
    parameters: str
    version: int = 0

    @property
    def plain(self) -> str:
        return re.sub(r"_pt(sz|ds)$", "", self.name)

    @property
    def base(self) -> str:
        return re.sub(r"_v\d$", "", self.plain)

    @property
    def per_thread(self) -> int:
        return int(self.name != self.plain)

    @property
    def arguments(self) -> str:
        if self.parameters == "void":
            return ""
        return ", ".join(re.findall(r"(\w+)\s*(?:,|$)", self.parameters))


def read_functions(headers: str) -> list[Function]:
    """Pair each name's exports with its versioned typedefs, newest with newest."""
    declared = dict(re.findall(r"CUresult\s+(cu\w+)\s*\(([^)]*)\)\s*;", headers))
    functions = [Function(name, " ".join(text.split())) for name, text in declared.items()]
    versions = defaultdict(set)
    for base, version in re.findall(r"PFN_(cu\w+?)_v(\d{4,5})(?:_pt\w+)?\)", headers):
        if version != "7000" or f"PFN_{base}_v7000)" in headers:
            versions[base].add(int(version))
    for function in functions:
        newer = {f.plain for f in functions if f.base == function.base and f.plain > function.plain}
        known = sorted(versions[function.base], reverse=True)
        function.version = known[len(newer)] if len(newer) < len(known) else 0
    return functions


def wrapper(function: Function, implemented: set[str]) -> str:
    head = f"EXPORT CUresult {function.name}({function.parameters})"
    if function.plain not in implemented:
        return f"{head}\n{{\n\treturn call_missing(__func__);\n}}\n"
    skip = "\tif (settings.benchmark)\n\t\treturn CUDA_SUCCESS;\n"
    return (
        f"{head}\n{{\n{skip if function.plain in SKIPPED_IN_BENCHMARKS else ''}"
        f"\tTRY(call_begin(__func__, {function.per_thread}));\n"
        f"\treturn call_end(impl_{function.plain}({function.arguments}));\n}}\n"
    )


def exports(functions: list[Function], implemented: set[str], direct: set[str]) -> list[str]:
    return [
        '#include "tests/sim/core.h"',
        '#pragma GCC diagnostic ignored "-Wunused-parameter"',
        '#pragma GCC diagnostic ignored "-Wdeprecated-declarations"',
        *(wrapper(f, implemented) for f in functions if f.name not in direct),
        "const struct entry_point entry_points[] = {",
        *(f'\t{{"{f.base}", {f.version}, {f.per_thread}, {f.name}}},' for f in functions),
        "\t{}};",
    ]


def main() -> None:
    output, headers, *paths = map(Path, sys.argv[1:])
    sources = "".join(path.read_text() for path in paths)
    implemented = set(re.findall(r"^CUresult\simpl_(cu\w+)\(", sources, re.MULTILINE))
    direct = set(re.findall(r"^EXPORT CUresult (cu\w+)\(", sources, re.MULTILINE))
    if output.name == "errors.h":
        errors = re.findall(r"(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=", headers.read_text())
        lines = [f'case {name}: *pStr = "{name}"; return CUDA_SUCCESS;' for name in errors]
    elif output.name == "impl.h":
        lines = [f"typeof({name}) impl_{name};" for name in sorted(implemented)]
    elif output.suffix == ".c":
        lines = exports(read_functions(headers.read_text()), implemented, direct)
    else:
        present = [f for f in read_functions(headers.read_text()) if f.version <= int(output.stem)]
        lines = ["{ global: sim_*;", *(f"{f.name};" for f in present), "local: *; };"]
    output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
