"""Writes docs/plugin-api.md from the signatures and docstrings of the public names."""

import ast
import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).with_name("plugin-api.md")
MODULES = (
    *("gpubuild.api", "gpubuild.api.kernel", "gpubuild.api.rewrite", "gpubuild.api.analysis"),
    *("gpubuild.api.codegen", "gpubuild.api.events", "gpubuild.api.remote", "gpubuild.testing"),
)
# In a topic, each name stands for all the public names of the file that defines it.
TOPICS = {
    "gpubuild.api": {
        "Steps and options": ("hookimpl", "Steps", "option", "passes"),
        "Units": ("Source",),
        "Diagnostics": ("BuildError",),
        "Platforms and targets": ("Registry", "Target", "CCompiler", "package_tool"),
        "Kernel descriptors": ("Kernel",),
        "Interfaces and weights": ("Symbol", "Weight"),
        "Commands": ("Command",),
        "Text and values": ("decode_text", "frozen"),
    },
    "gpubuild.api.kernel": {
        "Scheduling a kernel": ("DerivedKernel", "Configuration", "Feature", "gpu_index"),
        "The op in a kernel": ("StructuredOp", "FusedMatmul", "Nest", "Work"),
        "Tags": ("Tag",),
    },
    "gpubuild.api.rewrite": {
        "Reading IR": ("find", "sparse_entries"),
        "Building IR": ("create", "compute", "when", "run_passes"),
        "Types and memory": ("is_memref", "view_source"),
        "Linalg ops": ("create_generic",),
        "Index arithmetic": ("index_value", "Number"),
    },
    "gpubuild.api.analysis": {
        "Views and aliasing": ("root_of", "may_overlap", "Uses", "role_of"),
        "Side effects": ("Effects", "own_effects", "Symbols"),
        "Loops and dependences": ("LOOPS", "inductions_of", "Dependences"),
        "What a value depends on": ("Variance", "Divergence", "Provenance"),
        "Ranges and linear forms": ("Forms", "range_of", "bounds_of", "alignment_of"),
    },
}
HEADING = """\
# Plugin API

<!-- Generated from the code by `python docs/generate_plugin_api.py`. -->

## The core

A plugin is a module with hook functions. This one, `strict.py`, adds a step with an option:

```python file=strict.py
from gpubuild.api import BuildError, frozen, hookimpl, option, rewrite


@frozen
class Options:
    forbidden_op: str = option("gpu.printf", "An op that no source may have.")


def forbid(source, options):
    for op in rewrite.find(source.module.operation, options.forbidden_op):
        raise BuildError(f"`{op.name}` is forbidden here", at=op)


@hookimpl
def gpubuild_transform(steps):
    steps.add("forbid", forbid, options=Options, before="simplify")
```

```console status=1
$ echo 'func.func @main() { gpu.printf "hello" return }' > hello.mlir
$ gpubuild check hello.mlir --set 'project.plugins=["strict.py"]'
hello.mlir:1:21: error: `gpu.printf` is forbidden here
```

Most plugins need only these names. The [tutorial](plugin-tutorial.md) shows them in use.

| Name | Use it to |
|---|---|
| [`hookimpl`](#hooks) | mark a function as the hook of a stage |
| [`Steps`](#steps) | add, replace, wrap or move a step |
| [`option`](#steps-and-options) | declare a key of the manifest |
| [`passes`](#steps-and-options) | make a step of MLIR's passes |
| [`Source`](#source) | change a source's IR, from `read` to `outline` |
| [`DeviceCode`](#devicecode) | change kernels, in `schedule` and `lower` |
| [`BuildError`](#builderror) | fail the build at the user's line |
| [`rewrite.find`](#reading-ir) | find ops by name |
| [`rewrite.create`](#building-ir) | make an op, within `rewrite.before(op)` |
| [`rewrite.replace_op`](#building-ir) | put new values in the place of an op |
| [`kernel.derived_kernels`](#scheduling-a-kernel) | schedule one kind of op yourself |
| [`Project`](#project) | test a plugin, or one step with `check_step` |

## The rest, by topic

Every name on this page is public, and stays; any other may change. Set `GPUBUILD_API = VERSION` in
a plugin, and a gpubuild with another version of this API refuses it.

"""


class Entry(NamedTuple):
    name: str
    node: ast.stmt
    doc: str
    module: str = ""


@cache
def parsed(module: str) -> ast.Module:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    return ast.parse(Path(spec.origin).read_text(encoding="utf-8"))


def entries(body: list[ast.stmt]) -> dict[str, Entry]:
    """What a module or a class defines. The last of several overloads stands for them all."""
    found = {}
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            found[node.name] = Entry(node.name, node, ast.get_docstring(node) or "")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            is_doc = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            found[name] = Entry(name, node, following.value.value if is_doc else "")
    return found


@cache
def definition(module: str, name: str) -> Entry | None:
    """Follows the imports of gpubuild's own names."""
    if entry := entries(parsed(module).body).get(name):
        return entry._replace(module=module)
    for node in ast.walk(parsed(module)):
        is_ours = isinstance(node, ast.ImportFrom) and (node.module or "").startswith("gpubuild")
        if is_ours and any(alias.name == name for alias in node.names):
            return definition(node.module, name)
    return None


@cache
def public(module: str) -> list[Entry]:
    names = ast.literal_eval(entries(parsed(module).body)["__all__"].node.value)
    return [definition(module, name) for name in names]


def members(entry: Entry) -> Iterator[Entry]:
    """With those of its bases that have no section of their own."""
    listed = {one.name for module in MODULES for one in public(module)}
    for base in map(ast.unparse, entry.node.bases):
        if base not in listed and (found := definition(entry.module, base)):
            yield from members(found)
    for member in entries(entry.node.body).values():
        if member.name == "__init__" and "Exception" in map(ast.unparse, entry.node.bases):
            yield member._replace(name=entry.name)
        elif not member.name.startswith("_"):
            yield member


def bases(entry: Entry) -> list[str]:
    listed = {one.name for module in MODULES for one in public(module)}
    found = [definition(entry.module, ast.unparse(base)) for base in entry.node.bases]
    return [n for b in found if b for n in ([b.name] if b.name in listed else bases(b))]


def signature(entry: Entry) -> str:
    node = entry.node
    if isinstance(node, ast.AnnAssign):
        value = ast.unparse(node.value) if node.value else "field("
        default = "" if value.startswith("field(") else f" = {value}"
        return f"{entry.name}: {ast.unparse(node.annotation)}{default}"
    if not isinstance(node, ast.FunctionDef):
        return ast.unparse(node)
    returns = ast.unparse(node.returns) if node.returns else "None"
    if "property" in map(ast.unparse, node.decorator_list):
        return f"{entry.name}: {returns}"
    arguments = re.sub(r"(?<=\S)=(?=\S)", " = ", ast.unparse(node.args))
    for own in ("self", "cls"):
        arguments = "" if arguments == own else arguments.removeprefix(f"{own}, ")
    return f"{entry.name}({arguments})" + ("" if returns == "None" else f" -> {returns}")


def listing(rows: list[Entry]) -> str:
    def item(entry: Entry) -> str:
        paragraphs = (" ".join(part.split()) for part in entry.doc.split("\n\n"))
        return "<br>\n  ".join([f"- `{signature(entry)}`", *filter(None, paragraphs)]) + "\n"

    return "".join(map(item, rows))


def docstring(module: str) -> str:
    return ast.get_docstring(parsed(module)) or ""


def by_file(module: str) -> dict[str, list[Entry]]:
    files: dict[str, list[Entry]] = {}
    for entry in sorted(public(module), key=lambda entry: (entry.module, entry.node.lineno)):
        files.setdefault(entry.module, []).append(entry)
    return files


def describe(found: list[Entry], shown: dict[tuple[str, str], str], module: str) -> Iterator[str]:
    """Functions and constants, and then classes. `shown` has the module that first had a class."""
    heading = "####" if module in TOPICS else "###"
    if plain := [entry for entry in found if not isinstance(entry.node, ast.ClassDef)]:
        yield listing(plain)
    for entry in (entry for entry in found if isinstance(entry.node, ast.ClassDef)):
        if (first := shown.setdefault((entry.module, entry.name), module)) != module:
            yield f"{heading} {entry.name}\n\nThe same as in `{first}`.\n"
            continue
        kinds = "".join(f" A kind of [{base}](#{base.lower()})." for base in bases(entry))
        yield f"{heading} {entry.name}\n\n{entry.doc}{kinds}\n"
        if rows := list(members(entry)):
            yield listing(rows)


def topics(module: str) -> Iterator[tuple[str, list[Entry]]]:
    """First the names that are in no topic, with no title."""
    files = by_file(module)
    titled = {
        title: [one for name in names for one in files.pop(definition(module, name).module, ())]
        for title, names in TOPICS.get(module, {}).items()
    }
    yield "", [entry for found in files.values() for entry in found]
    yield from titled.items()


def link(title: str) -> str:
    return f"[{title}](#{title.lower().replace('.', '').replace(' ', '-')})"


def contents() -> Iterator[str]:
    version = ast.unparse(definition("gpubuild.loading.discovery", "API_VERSION").node.value)
    yield HEADING.replace("VERSION", version) + f"- {link('Hooks')}"
    for module in MODULES:
        yield f"- {link(module)}. {docstring(module).splitlines()[0]}"
        yield from (f"  - {link(title)}" for title in TOPICS.get(module, ()))


def sections() -> Iterator[str]:
    yield "\n".join(contents()) + "\n"
    hooks = entries(parsed("gpubuild.api.hooks").body).values()
    yield "## Hooks\n"
    yield listing([hook for hook in hooks if hook.name.startswith("gpubuild_")])
    shown: dict[tuple[str, str], str] = {}
    for module in MODULES:
        yield f"## {module}\n\n{docstring(module)}\n"
        for title, found in topics(module):
            if title:
                yield f"### {title}\n"
            yield from describe(found, shown, module)


def page() -> str:
    return "\n".join(sections())


def undocumented() -> list[str]:
    return [f"{module}.{one.name}" for module in MODULES for one in public(module) if not one.doc]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
