"""`gpubuild verify`: run code as built and as a plain reference, and name the step that differs."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_call_flags, add_device, add_input_flags
from gpubuild.commands.goals.artifacts import is_file_name, require_artifacts
from gpubuild.commands.verify.verification import Verification
from gpubuild.execution.scratch import Scratch
from gpubuild.manifest.project import require_files


def add_flags(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME|FILE.mlir", help="default: every artifact")
    add_device(parser)
    data = "a .npz with in0, in1…; default: seeded inputs; repeats"
    add_call_flags(parser, "a program's main, or else each one", data)
    add_input_flags(parser)


def run(context: Context) -> int:
    require_files(context.flags.data)
    is_file = bool(context.flags.name and is_file_name(context.flags.name))
    project = context.project(required=not is_file)
    names = [context.flags.name] if context.flags.name and not is_file else []
    request = project.request(require_artifacts(project, names) if names else project.artifacts())
    with Scratch() as folder, closing(context.engine.open_session(request)) as session:
        return Verification(context, project, session.catalog, Path(folder)).run(is_file)
