"""Prints the table of ratios."""

import argparse
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

import blas

PARTS = sorted(
    path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py")
)

if __name__ == "__main__":
    blas.choose_kernel()
    from harness import print_table

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or PARTS
    if unknown := sorted(set(parts) - set(PARTS)):
        parser.error(f"there is no part {unknown[0]!r}: choose from {', '.join(PARTS)}")
    lines = (line for part in parts for line in import_module(f"speed_{part}").lines())
    print_table(["Job", "wakeful", "Peer", "Ratio", "With AVX2"], map(astuple, lines))
    print(blas.kernels())
