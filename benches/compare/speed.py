"""Prints the table of ratios. Name some of experts, conformal and command to run only those."""

import sys
from dataclasses import astuple
from importlib import import_module

from harness import print_table

if __name__ == "__main__":
    parts = sys.argv[1:] or ["experts", "conformal", "command"]
    lines = (line for part in parts for line in import_module(f"speed_{part}").lines())
    print_table(["Job", "wakeful", "Peer", "Ratio"], map(astuple, lines))
