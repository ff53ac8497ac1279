"""Which operation each command calls. Each is imported only when it is chosen."""

from __future__ import annotations

from argparse import Namespace

from gpubuild.operations.session import Session


def operate(session: Session, options: Namespace) -> int:
    match options.command:
        case "build" | "check":
            from gpubuild.operations.build import build_project

            return build_project(session, options.names, check_only=options.command == "check")
        case "init":
            from gpubuild.operations.init import init, list_templates

            if options.list:
                return list_templates(session)
            return init(session, options.folder, options.template)
        case "run":
            from gpubuild.operations.run import run

            return run(session, options.name, options.device)
        case "test":
            from gpubuild.operations.test import test

            return test(session, options.files, options.device, options.junit, options.bundle)
        case "compile":
            from gpubuild.operations.compile import compile_files

            return compile_files(
                session, options.files, options.output, options.header, options.depfile
            )
        case "inspect":
            from gpubuild.operations.inspect import inspect

            return inspect(session, options.names)
        case "plugins":
            from gpubuild.operations.plugins import list_plugins

            return list_plugins(session)
        case "doctor":
            from gpubuild.operations.doctor import doctor

            return doctor(session)
        case "clean":
            from gpubuild.operations.clean import clean

            return clean(session)
    raise AssertionError(options.command)
