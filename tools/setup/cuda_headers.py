"""Finds the CUDA headers and prints a makefile that names their folder.

usage: cuda_headers.py FOLDER > cuda.mk
       cuda_headers.py --complete      succeeds if nothing would have to be fetched

An installed toolkit comes first. What it lacks is taken from NVIDIA's wheels and put in
FOLDER/include, as is a newer cuda.h: programs bring their own CUDA runtime, and every driver
function that it may call must be known. CUDA_HOME names the one toolkit to consider.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

OLDEST_TOOLKIT = 13000
OLDEST_DRIVER_API = 13050
DRIVER_HEADERS = ("cuda.h", "cudaTypedefs.h")

# One header out of each wheel. The versions are those of CUDA 13.5.
WHEELS = {
    "cuda.h": "nvidia-cuda-runtime==13.5.76",
    "crt/host_defines.h": "nvidia-cuda-crt==13.5.79",
    "nv/target": "nvidia-cuda-cccl==13.3.5.0.6",
    "cublas_v2.h": "nvidia-cublas==13.11.0.59",
    "cudnn.h": "nvidia-cudnn-cu13==9.30.0.48",
    "cufft.h": "nvidia-cufft==12.5.0.65",
    "curand.h": "nvidia-curand==10.4.5.76",
    "cusolverDn.h": "nvidia-cusolver==12.4.2.4",
    "cusparse.h": "nvidia-cusparse==12.9.8.2",
}


def toolkit_candidates() -> list[Path]:
    if home := os.environ.get("CUDA_HOME"):
        return [Path(home)]
    nvcc = shutil.which("nvcc")
    on_path = [Path(nvcc).resolve().parent.parent] if nvcc else []
    return on_path + sorted(Path("/usr/local").glob("cuda*"))


def version_of(include: Path) -> int:
    header = include / "cuda.h"
    text = header.read_bytes() if header.is_file() else b""
    found = re.search(rb"#define CUDA_VERSION (\d+)", text)
    return int(found[1]) if found else 0


def find_toolkit() -> Path | None:
    includes = (home.absolute() / "include" for home in toolkit_candidates())
    return next((include for include in includes if version_of(include) >= OLDEST_TOOLKIT), None)


def extract_headers(wheel: Path, include: Path, last: str, only: tuple[str, ...]) -> None:
    """Writes `last` last, so that an interrupted run is not taken for a finished one."""
    with zipfile.ZipFile(wheel) as archive:
        members = {name.partition("/include/")[2]: name for name in archive.namelist()}
        for header in sorted(only or members, key=lambda header: header == last):
            if header and not header.endswith("/"):
                (include / header).parent.mkdir(parents=True, exist_ok=True)
                (include / header).write_bytes(archive.read(members[header]))


def fetch(header: str, include: Path, only: tuple[str, ...]) -> None:
    wheel = WHEELS[header]
    print(f"Fetching {header} from {wheel}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=include.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        options = ["--only-binary=:all:", "--dest", scratch]
        if subprocess.run([*pip, *options, wheel], stdout=sys.stderr).returncode:
            sys.exit(
                f"Could not fetch {wheel}. Run `make setup` if pip is missing, or set CUDA_HOME "
                f"to a CUDA 13.5 toolkit that has {header}."
            )
        extract_headers(next(Path(scratch).glob("*.whl")), include, header, only)


def has(include: Path, header: str) -> bool:
    if header == "cuda.h":
        return version_of(include) >= OLDEST_DRIVER_API
    return (include / header).exists()


def toolkit_is_complete() -> bool:
    include = find_toolkit()
    return include is not None and all(has(include, header) for header in WHEELS)


def main(folder: Path) -> None:
    fetched = folder / "include"
    fetched.mkdir(parents=True, exist_ok=True)
    toolkit = find_toolkit()
    first = toolkit or fetched
    for header in WHEELS:
        if not has(first, header) and not has(fetched, header):
            fetch(header, fetched, DRIVER_HEADERS if toolkit and header == "cuda.h" else ())
    print(f"CUDA_INCLUDE = {first}")


if __name__ == "__main__":
    if sys.argv[1] == "--complete":
        sys.exit(not toolkit_is_complete())
    main(Path(sys.argv[1]))
