"""The manifest's keys and their types. A stage's options are checked later, against its steps."""

from __future__ import annotations

import json
import re
from typing import Any, Literal, NamedTuple

from gpubuild.manifest.document import Document, Key
from gpubuild.model.diagnostics import suggest
from gpubuild.model.options import Scalar, has_type, type_name
from gpubuild.model.stages import STAGES

Strings = tuple[str, ...]


class Value(NamedTuple):
    type: Any
    help: str
    required: bool = False
    least: int = 1
    """The smallest value of an integer."""
    unless: str = ""
    """A key beside it, with which it is not required."""


class Keys(NamedTuple):
    """A table with fixed keys. An `open` one has others too, which plugins declare."""

    keys: dict[str, Node]
    open: bool = False


class Named(NamedTuple):
    """A table of tables that the user names."""

    each: Keys


class Keyed(NamedTuple):
    """A table whose keys are any text: `what` says what they name."""

    what: str
    each: Node


class Listed(NamedTuple):
    """An array of tables."""

    each: Keys


Node = Value | Keys | Named | Keyed | Listed

_STEP = Keys(
    {
        "name": Value(str, "The step's name.", required=True),
        "passes": Value(Strings, "MLIR passes, written as for `mlir-opt`."),
        "script": Value(str, "A file with a transform script, in the place of `passes`."),
        "command": Value(
            Strings, "A program and its arguments, in the place of `passes`. It filters the IR."
        ),
        "inputs": Value(Strings, "Other files that it reads, or glob patterns of them."),
        "replace": Value(bool, "Whether it takes the place of the step that has its name."),
        "only": Value(str, "The suffix of the sources, or the platform or trait, that it is for."),
        "before": Value(Strings, "Steps that it runs before."),
        "after": Value(Strings, "Steps that it runs after."),
    }
)
_CASE = Keys(
    {
        "source": Value(str, "The file with the function. Default: the project's libraries."),
        "entry": Value(str, "The function to call. Default: the only public one."),
        "data": Value(str, "A `.npz` file or a glob pattern. Each is one test.", required=True),
        "rtol": Value(float, "The relative tolerance. Default: by the element type."),
        "atol": Value(float, "The absolute tolerance. Default: by the element type."),
    }
)
_OPTIONS = Keys({stage: Keys({}, open=True) for stage in STAGES})
_SOURCES = Value(
    Strings,
    "Files or glob patterns of MLIR, C and C++, from the manifest's folder.",
    required=True,
    unless="variants",
)
_VARIANTS = Keys(
    {
        "source": Value(str, "A file with `${NAME}` in it, or a glob pattern.", required=True),
        "matrix": Keyed(
            "NAME", Value(tuple[Scalar, ...], "Its values. Each combination is built once.")
        ),
    }
)
_LIMITS: dict[str, Node] = {
    "registers": Value(int, "The most registers that a thread of a kernel may use."),
    "spills": Value(int, "The most bytes that a thread may spill from registers.", least=0),
    "shared-memory": Value(int, "The most bytes of shared memory that a block may use.", least=0),
}
_BUDGET = Keys({**_LIMITS, "kernel": Named(Keys(_LIMITS))})
_NAMES = Keys(
    {
        "arguments": Value(Strings, "A name for each argument. Default: arg0, arg1 and so on."),
        "results": Value(Strings, "A name for each result. Default: out, or out0, out1 and so on."),
        "stage": Keys({stage: Keys({}, open=True) for stage in STAGES if stage != "link"}),
    }
)
_BOUNDARY: dict[str, Node] = {
    "depends": Value(
        Strings,
        "Libraries whose functions it calls: ours, a dependency's only one, or DEP.LIBRARY.",
    ),
    "variants": Listed(_VARIANTS),
    "rename": Keyed("SOURCE", Keyed("FUNCTION", Value(str, "Its new name, in that source alone."))),
    "function": Keyed("FUNCTION", _NAMES),
    "include": Value(Strings, "Folders of headers, for the C, C++ and CUDA C++ among the sources."),
    "c-flags": Value(Strings, "Flags for the C compiler."),
    "cxx-flags": Value(Strings, "Flags for the C++ compiler."),
    "libraries": Value(Strings, "Libraries to link: files, or names as for `-l`."),
    "link-flags": Value(Strings, "Flags for the compiler when it links. Paths start at the root."),
}

MANIFEST = Keys(
    {
        "project": Keys(
            {
                "name": Value(str, "The project's name."),
                "targets": Value(Strings, "What to build for. Default: sm_80, compute_80, cpu."),
                "plugins": Value(Strings, "Installed plugins by name, or local `.py` files."),
                "job-timeout": Value(int, "Seconds that one job may take. Default: 600."),
            }
        ),
        "dependencies": Named(
            Keys(
                {
                    "path": Value(str, "The folder of another project."),
                    "git": Value(str, "Or the address of its repository."),
                    "rev": Value(str, "With `git`, the full id of a commit."),
                }
            )
        ),
        "library": Named(
            Keys(
                {
                    "sources": _SOURCES,
                    "kind": Value(
                        Literal["shared", "static"],
                        "Whether it is a `.so` or an `.a`. Default: shared.",
                    ),
                    "exports": Value(Strings, "Functions to export. Default: every public one."),
                    "budget": _BUDGET,
                    **_BOUNDARY,
                    "stage": _OPTIONS,
                }
            )
        ),
        "executable": Named(
            Keys(
                {
                    "sources": _SOURCES,
                    "entry": Value(str, "The function to start in. Default: main."),
                    "budget": _BUDGET,
                    **_BOUNDARY,
                    "stage": _OPTIONS,
                }
            )
        ),
        "test": Keys(
            {
                "sources": Value(Strings, "Files or glob patterns. Each file is one test."),
                "cases": Listed(_CASE),
                "checks": Value(bool, "Whether the cpu device checks each access. Default: true."),
                "timeout": Value(int, "Seconds that one test may run. Default: 120."),
                "stage": _OPTIONS,
            }
        ),
        "budget": _BUDGET,
        "stage": Keys({stage: Keys({"steps": Listed(_STEP)}, open=True) for stage in STAGES}),
        "profile": Named(
            Keys(
                {
                    "inherits": Value(str, "The profile that it starts from. Default: release."),
                    "budgets": Value(bool, "Whether budgets hold in it. Default: true."),
                    "stage": _OPTIONS,
                }
            )
        ),
    }
)

LARGEST_INTEGER = 2_000_000  # some are seconds, and poll(2) counts milliseconds in 32 bits

# Names become files and folders, so none may hold a separator or hide itself.
NAME = re.compile(r"\w[\w.+-]{0,99}")


def check(document: Document, value: Any, node: Node = MANIFEST, key: Key = ()) -> None:
    """Raise at the first key that is unknown, missing, or of the wrong type."""
    dotted = ".".join(key)
    if isinstance(node, Value):
        if not has_type(value, node.type):
            raise document.error(key, wrong_value(dotted, type_name(node.type), value))
        if node.type is int and not node.least <= value <= LARGEST_INTEGER:
            bound = f"at least {node.least}" if value < node.least else f"at most {LARGEST_INTEGER}"
            raise document.error(key, wrong_value(dotted, bound, value))
    elif isinstance(node, Listed):
        if not isinstance(value, list):
            raise document.error(key, f"`{dotted}` must be an array of tables: [[{dotted}]]")
        for index, item in enumerate(value):
            check(document, item, node.each, (*key, str(index)))
    elif not isinstance(value, dict):
        raise document.error(key, wrong_value(dotted, "a table", value))
    elif isinstance(node, Keyed):
        for name, item in value.items():
            check(document, item, node.each, (*key, name))
    elif isinstance(node, Named):
        for name, item in value.items():
            if not isinstance(item, dict) and name in node.each.keys:
                raise document.error(key, f"[{dotted}] needs a name", help=f"write [{dotted}.NAME]")
            if not NAME.fullmatch(name):
                help = "use up to 100 letters, digits and `_.+-`, and start with a letter or digit"
                raise document.error(
                    (*key, name),
                    f"`{name}` cannot name a {dotted.replace('dependencies', 'dependency')}",
                    help=help,
                )
            check(document, item, node.each, (*key, name))
    else:
        _check_keys(document, value, node, key)


def _check_keys(document: Document, table: dict[str, Any], node: Keys, key: Key) -> None:
    where = f"[{'.'.join(key)}]" if key else "the manifest"
    for name, item in table.items():
        if name in node.keys:
            check(document, item, node.keys[name], (*key, name))
        elif not node.open:
            message = f"unknown key `{name}` in {where}"
            raise document.error((*key, name), message, help=suggest(name, node.keys))
    for name, child in node.keys.items():
        is_required = isinstance(child, Value) and child.required and not table.get(child.unless)
        if is_required and table.get(name) in (None, []):
            raise document.error(key, f"{where} needs `{name}`")


def wrong_value(name: str, expected: str, value: Any) -> str:
    return f"`{name}` must be {expected}, not {json.dumps(value, default=str)}"
