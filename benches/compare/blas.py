"""Giving each peer's OpenBLAS the kernels of this CPU, which an old copy can fail to recognise."""

import os
from pathlib import Path

# The best first, each with the CPU flags that it needs.
_KERNELS = {"SkylakeX": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}, "Haswell": {"avx2", "fma"}}


def choose_kernel() -> None:
    """To be called before any library is loaded."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    if kernel := next((name for name, needed in _KERNELS.items() if needed <= flags), None):
        os.environ.setdefault("OPENBLAS_CORETYPE", kernel)


def kernels() -> str:
    """Those of the libraries that have been loaded."""
    from threadpoolctl import threadpool_info

    found = (
        f"{Path(x['filepath']).parent.name.removesuffix('.libs')} {x.get('architecture')}"
        for x in threadpool_info()
        if x["user_api"] == "blas"
    )
    return f"BLAS kernels: {', '.join(sorted(found))}"
