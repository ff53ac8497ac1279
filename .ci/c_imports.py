"""The plugins' C has no cycle, neither among its files nor among their folders.

A file and its header count as one. It depends on each header that it includes, and on each file
that defines a symbol which its object needs.
"""

import graphlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PLUGINS = Path(__file__).parents[1] / "plugins"
INCLUDE = re.compile(r'^\s*#\s*include "(.+)"', re.MULTILINE)

Edge = tuple[Path, Path, str]
"""A file, one that it depends on, and how."""


def include_edges(files: list[Path], public: list[Path]) -> Iterator[Edge]:
    for file in files:
        for name in INCLUDE.findall(file.read_text(encoding="utf-8")):
            candidates = ((folder / name).resolve() for folder in (file.parent, *public))
            yield file, next(filter(Path.exists, candidates)), "includes"


def symbols(source: Path, public: list[Path]) -> list[list[str]]:
    """The name and `nm` type of each global symbol that a C file defines or needs."""
    with tempfile.NamedTemporaryFile(suffix=".o") as output:
        flags = ["-std=c11", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in public)]
        subprocess.run(["cc", *flags, "-c", source, "-o", output.name], check=True)
        listing = subprocess.check_output(["nm", "-gP", output.name], text=True)
    return [line.split()[:2] for line in listing.splitlines()]


def link_edges(sources: list[Path], public: list[Path]) -> Iterator[Edge]:
    definers, users = defaultdict(list), defaultdict(list)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tables = pool.map(symbols, sources, itertools.repeat(public))
        for source, table in zip(sources, tables, strict=True):
            for name, kind in table:
                (users if kind in "Uvw" else definers)[name].append(source)
    for name, files in users.items():
        for user, definer in itertools.product(files, definers[name]):
            yield user, definer, f"uses {name} of"


def cycle(edges: list[Edge], node_of: Callable[[Path], Path]) -> list[Edge]:
    """The edges along one cycle among the files' nodes; none if there is no cycle."""
    graph: dict[Path, dict[Path, Edge]] = defaultdict(dict)
    for edge in edges:
        user, used = node_of(edge[0]), node_of(edge[1])
        if user != used:
            graph[user].setdefault(used, edge)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [graph[user][used] for user, used in itertools.pairwise(reversed(error.args[1]))]
    return []


def faults(root: Path) -> Iterator[str]:
    public = sorted(root.glob("*/include"))
    sources, headers = sorted(root.rglob("*.c")), sorted(root.rglob("*.h"))
    edges = [*include_edges(sources + headers, public), *link_edges(sources, public)]
    levels = {"files": lambda file: file.with_suffix(""), "folders": lambda file: file.parent}
    for level, node_of in levels.items():
        if found := cycle(edges, node_of):
            yield f"A cycle among the C {level}:"
            for user, used, how in found:
                yield f"  {user.relative_to(root)} {how} {used.relative_to(root)}"


if __name__ == "__main__":
    lines = list(faults(Path(sys.argv[1] if sys.argv[1:] else PLUGINS).resolve()))
    print("\n".join(lines) or "The C has no cycle.")
    sys.exit(bool(lines))
