"""Writes what the docs take from the code: the tables between markers, and the JSON Schema.

`make docs` runs it. A page asks for a table with `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import json
import re
from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from gpubuild.commands.cli.flags import add_shared_flags
from gpubuild.commands.cli.parser import COMMANDS, command_parser
from gpubuild.harness.expectations import TOLERANCES
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest import schema
from gpubuild.manifest.document import Document
from gpubuild.manifest.json_schema import json_schema
from gpubuild.manifest.project import Choices, Project
from gpubuild.model.options import type_name
from gpubuild.model.stages import STAGES

DOCS = Path(__file__).parent
_MARKED = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(head, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (head, *rows)]
    lines.insert(1, " | ".join("---" for _ in head))
    return "".join(f"| {line} |\n" for line in lines)


def usage(action):
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    value = {"?": f"[{value}]", "*": f"[{value}…]", "+": f"{value}…", 0: ""}.get(
        action.nargs, value
    )
    return "`" + " ".join(filter(None, [", ".join(action.option_strings), value])) + "`"


def shared_flags():
    add_shared_flags(parser := ArgumentParser(add_help=False))
    return parser._actions


def commands():
    shared = {"help", *(action.dest for action in shared_flags())}
    firsts = {}
    for name, help in COMMANDS.items():
        yield f"`{name}`", "", help
        for action in command_parser(name)._actions:
            if action.dest not in shared and action.help != SUPPRESS:
                first = firsts.setdefault((usage(action), action.help), name)
                is_known = first != name and action.option_strings
                yield "", usage(action), f"as for `{first}`" if is_known else action.help


def leaves(node, key):
    """Each key that holds a value, with `NAME` and the like for what the user chooses."""
    if isinstance(node, schema.Value):
        yield key, node
    elif isinstance(node, schema.Keys):
        for name, child in node.keys.items():
            yield from leaves(child, (*key, "STAGE" if name in STAGES else name))
    elif isinstance(node, schema.Listed):
        yield from leaves(node.each, (*key[:-1], f"{key[-1]}[]"))
    else:
        yield from leaves(node.each, (*key, getattr(node, "what", "NAME")))


def keys():
    """A key that several tables have is listed once."""
    owners = {}
    for key, value in leaves(schema.MANIFEST, ()):
        depth = 0 if key[0] == "budget" else 1 + key[1].isupper()
        depth += key[depth].endswith("[]")
        owner = ".".join(key[:depth])
        owner = f"`[[{owner[:-2]}]]`" if owner.endswith("[]") else f"`[{owner}]`"
        owners.setdefault((".".join(key[depth:]), value), {})[owner if depth else "the top"] = None
    above = None
    for (name, value), tables in sorted(owners.items(), key=lambda row: _place(owners, row[1])):
        if name.startswith("budget.kernel."):  # the same keys as `budget`, which the page says
            continue
        owner = ", ".join(tables).replace("`[library.NAME]`, `[executable.NAME]`", "an artifact")
        owner = re.sub(r"library\.NAME(\..*), .*", r"ARTIFACT\1", owner)
        kind = type_name(value.type) + ("; required" if value.required else "")
        kind += f" without `{value.unless}`" if value.unless else ""
        yield "" if owner == above else owner, f"`{name}`", kind, value.help
        above = owner


def _place(owners, tables):
    return list(owners.values()).index(tables)


def options(catalog):
    for stage, known in catalog.options.items():
        for key, option in known.items():
            default = f"`{json.dumps(option.default)}`"
            if option.debug != option.default:
                default += f"; in debug `{json.dumps(option.debug)}`"
            yield f"`{stage}`", f"`{key}`", type_name(option.type), default, option.help


def tolerances():
    types = {}
    for name, pair in TOLERANCES.items():
        types.setdefault(pair, []).append(f"`{name}`")
    return [(", ".join(names), f"{rtol:g}", f"{atol:g}") for (rtol, atol), names in types.items()]


def targets(catalog):
    """Targets with equal limits share a row."""
    names = {}
    for target in catalog.targets.values():
        limits = target.limits
        memory = limits.static_shared // 1024, limits.shared // 1024
        row = limits.subgroup, limits.threads, *memory, limits.cluster
        names.setdefault((target.platform, row), []).append(f"`{target.name}`")
    return [(", ".join(listed), *map(str, row)) for (_, row), listed in names.items()]


def generate():
    """The text that each file should have."""
    catalog = Catalog(Project(Document(DOCS), Choices()).request([]))
    tables = {
        "commands": table(["Command", "Takes", "Does"], commands()),
        "shared-flags": table(["Flag", "Does"], [(usage(a), a.help) for a in shared_flags()]),
        "keys": table(["In", "Key", "Type", "Is"], keys()),
        "options": table(["Stage", "Option", "Type", "Default", "Does"], options(catalog)),
        "tolerances": table(["dtype", "`rtol`", "`atol`"], tolerances()),
        "targets": table(
            ["Targets", "Lanes", "Threads", "Static shared", "All shared", "Blocks in a cluster"],
            targets(catalog),
        ),
    }
    pages = {
        page: _MARKED.sub(lambda m: m[1] + tables[m[2]] + m[3], page.read_text(encoding="utf-8"))
        for page in DOCS.glob("*.md")
    }
    return pages | {
        DOCS / "gpubuild.schema.json": json.dumps(json_schema(catalog.options), indent=1) + "\n"
    }


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text, encoding="utf-8")
