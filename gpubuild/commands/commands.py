"""Which operation each command calls. Each is imported only when it is chosen."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields
from typing import Any

from gpubuild.commands.cli.context import Session
from gpubuild.commands.cli.parser import RESERVED


def operate(session: Session, options: Namespace) -> int:
    match options.command:
        case "build":
            from gpubuild.engine.engine import build_project

            return build_project(session, options.names)
        case "check":
            from gpubuild.engine.engine import check

            return check(session, options.names)
        case "watch":
            from gpubuild.commands.watch import watch

            return watch(session, options.names)
        case "schema":
            from gpubuild.commands.schema import print_schema

            return print_schema(session)
        case "completion":
            from gpubuild.commands.completion import print_completion

            return print_completion(session, options.shell)
        case "cmake-dir":
            from gpubuild.commands.cmake_dir import print_cmake_folder

            return print_cmake_folder(session)
        case "init":
            from gpubuild.commands.init import init, list_templates

            if options.list:
                return list_templates(session)
            return init(session, options.folder, options.template)
        case "run":
            from gpubuild.commands.run import run

            return run(session, options.name, options.device, options.arguments)
        case "test":
            from gpubuild.commands.test import test
            from gpubuild.commands.test.calls import Flags

            call = Flags(options.entry, options.data, options.rtol, options.atol)
            return test(session, options.files, options.device, options.junit, options.bundle, call)
        case "compile":
            from gpubuild.commands.compile import compile_files

            outputs = {"binary": options.output, "header": options.header, "python": options.python}
            return compile_files(session, options.files, outputs, options.depfile, options.rename)
        case "inspect":
            from gpubuild.commands.inspect import inspect

            return inspect(session, options.names)
        case "bench":
            from gpubuild.commands import bench

            return bench.bench(session, _flags(bench.Flags, options))
        case "verify":
            from gpubuild.commands.goals.functions import CallFlags
            from gpubuild.commands.verify import verify

            return verify(session, _flags(CallFlags, options))
        case "plugins":
            from gpubuild.commands.plugins import list_plugins

            return list_plugins(session, RESERVED)
        case "doctor":
            from gpubuild.commands.doctor import doctor

            return doctor(session)
        case "cache":
            from gpubuild.commands.cache import cache

            return cache(session, options.action, options.limit)
        case "clean":
            from gpubuild.commands.clean import clean

            return clean(session)
    from gpubuild.engine.plugin_commands import run_command

    return run_command(session, options, *options.gpubuild_extension)


def _flags(kind: type[Any], options: Namespace) -> Any:
    return kind(*(getattr(options, field.name) for field in fields(kind)))
