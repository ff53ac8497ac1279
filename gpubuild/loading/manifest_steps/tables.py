"""From each `[[stage.X.steps]]` to a step."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

from mlir import ir
from mlir.passmanager import PassManager

from gpubuild.api.pipelines import run_passes
from gpubuild.cache.states import matches, state_of
from gpubuild.cache.store import digest
from gpubuild.loading.manifest_steps.programs import Program
from gpubuild.loading.manifest_steps.scripts import apply_script
from gpubuild.manifest.document import Document, Key
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import BuildError, MissingError, UsageError, suggest
from gpubuild.model.stages import SOURCE_STAGES
from gpubuild.model.steps import Step
from gpubuild.model.units import ModuleUnit, Source
from gpubuild.toolchain.environment import find_program

PLUGIN = "the manifest"
_KINDS = ("passes", "script", "command")
_PARSE = "parse"


def manifest_steps(
    request: Request, stage: str, offered: Collection[str], traits: Collection[str]
) -> Iterator[Step]:
    """`offered` are the names of the stage's other steps, and `traits` what `only` can ask for."""
    tables = request.steps.get(stage, [])
    names = [table["name"] for table in tables if not table.get("replace")]
    for index, table in enumerate(tables):
        one = _Table(request.document, ("stage", stage, "steps", str(index)), table)
        if stage in ("serialize", "link"):
            raise one.error(None, f"the stage {stage} has no IR for a step of the manifest")
        one.check_place([*offered, *(earlier["name"] for earlier in tables[:index])], names)
        one.check_only(traits)
        yield one.step()


class _Table(NamedTuple):
    document: Document
    key: Key
    table: dict[str, Any]

    def error(
        self, key: str | None, message: str, *, help: str | None = None, value: str | None = None
    ) -> UsageError:
        place = (*self.key, key) if key else self.key
        return self.document.error(place, message, help=help, value=value)

    def check_place(self, earlier: Collection[str], declared: Collection[str]) -> None:
        stage, name, known = self.key[1], self.table["name"], [*earlier, *declared]
        named = [
            (side, other) for side in ("before", "after") for other in self.table.get(side, ())
        ]
        if self.table.get("replace"):
            for own in sorted({"before", "after", "only"} & self.table.keys()):
                raise self.error(own, f"a step that replaces another takes its `{own}` too")
            named = [("name", name)]
        elif name in earlier:
            help = "choose another name, or take its place with `replace = true`"
            raise self.error("name", f"the stage {stage} already has a step `{name}`", help=help)
        for key, other in named:
            if other == name and key != "name":
                raise self.error(key, f"the step {name} cannot run {key} itself", value=other)
            if other not in known:
                message = f"the stage {stage} has no step `{other}`"
                raise self.error(key, message, help=suggest(other, known), value=other)

    def check_only(self, traits: Collection[str]) -> None:
        stage, only = self.key[1], self.table.get("only")
        if only is None:
            return
        if stage == "runtime-calls":
            raise self.error("only", f"the stage {stage} is the same for all sources and targets")
        if stage in SOURCE_STAGES and not only.startswith("."):
            message = f"the stage {stage} knows no target, so `only` must be a suffix"
            raise self.error("only", message, help='such as ".toy"')
        if stage not in SOURCE_STAGES and only not in traits:
            message = f"`{only}` is neither a platform nor a trait of a target"
            raise self.error("only", message, help=suggest(only, traits))

    def step(self) -> Step:
        table = self.table
        kinds = [kind for kind in _KINDS if kind in table]
        if len(kinds) != 1:
            message = "a step has exactly one of `passes`, `script` and `command`"
            raise self.error(kinds[1] if kinds else None, message)
        run, summary, inputs = getattr(self, f"_{kinds[0]}")()
        run = partial(run)
        run.__doc__ = summary
        patterns, listed = self._inputs()
        inputs += listed
        return Step(
            table["name"],
            PLUGIN,
            run,
            before=tuple(table.get("before", ())),
            after=tuple(table.get("after", ())),
            only=table.get("only"),
            inputs=tuple(dict.fromkeys(inputs)),
            action="replace" if table.get("replace") else "add",
            definition=digest(repr((kinds, table[kinds[0]], table.get("only"), patterns)).encode()),
            patterns=patterns,
        )

    def _inputs(self) -> tuple[tuple[tuple[str, str], ...], list[str]]:
        """The state of each pattern, and the files."""
        root, patterns, files = str(self.document.root), [], []
        for name in self.table.get("inputs", ()):
            if os.path.isfile(self.document.root / name) or glob.escape(name) == name:
                files.append(self._file("inputs", name))
                continue
            pattern = f"pattern {os.path.join(glob.escape(self.document.folder), name)}"
            patterns.append((pattern, state_of(str(self.document.top), pattern)))
            if not (found := matches(root, name)):
                raise self.error("inputs", f"`{name}` matches no file", value=name)
            files += found
        return tuple(patterns), files

    def _passes(self) -> tuple[Callable[[ModuleUnit], None], str, list[str]]:
        pipeline = self.table["passes"]

        def run(unit: ModuleUnit) -> None:
            self._require_parsed(unit)
            texts = []
            for text in pipeline:
                # A whole pipeline would otherwise run on the modules inside, and so do nothing.
                whole = re.fullmatch(r"\s*builtin\.module\((.*)\)\s*", text, re.DOTALL)
                texts.append(whole[1] if whole else text)
                try:
                    PassManager("builtin.module").add(texts[-1])
                except ValueError as error:
                    raise self._bad_pass(text, str(error)) from None
            with contextlib.chdir(self.document.root):  # for the files that options name
                self._run_passes(texts, unit.module)

        return run, f"Run {', '.join(pipeline) or 'nothing'}.", []

    def _run_passes(self, pipeline: list[str], module: ir.Module) -> None:
        misplaced: list[str] = []

        def handle(diagnostic: ir.Diagnostic) -> bool:
            found = re.findall(r"unable to schedule pass '(.*?)'", str(diagnostic.message))
            misplaced.extend(found)
            return bool(found)

        try:
            with module.context.attach_diagnostic_handler(handle):
                run_passes(module.operation, *pipeline)
        except ir.MLIRError:
            if not misplaced:
                raise
            message = f"the pass {misplaced[0]} is not for the op that it is run on"
            help = "name the op that it is for, as in `func.func(PASS)`"
            raise self.error("passes", message, help=help) from None

    def _script(self) -> tuple[Callable[[ModuleUnit], None], str, list[str]]:
        path = self._file("script", self.table["script"])

        def run(unit: ModuleUnit) -> None:
            self._require_parsed(unit)
            apply_script(unit.module, self.document.top, os.path.join(self.document.folder, path))

        return run, f"Apply the transform script {path}.", [path]

    def _command(self) -> tuple[Callable[[ModuleUnit], None], str, list[str]]:
        command, root = self.table["command"], self.document.root
        if not command or not command[0] or any("\0" in word for word in command):
            raise self.error("command", "`command` must be a program and its arguments")
        if (path := find_program(command[0], root)) is None:
            raise self._missing_program(command[0])
        # Such as the script of an interpreter.
        files = [word for word in command[1:] if os.path.isfile(root / word)]
        parses = self.key[1] == "read" and self.table["name"] == _PARSE
        program = Program(self.table["name"], path, tuple(command), root, parses)
        return program.run, f"Run `{shlex.join(command)}`.", [path, *files]

    def _file(self, key: str, name: str) -> str:
        if not os.path.isfile(self.document.root / name):
            raise self.error(key, f"there is no file {name}", value=name)
        return name

    def _missing_program(self, name: str) -> BuildError:
        help = "install it, or give its path from the manifest's folder"
        if os.path.isfile(self.document.root / name):
            help = "make it executable" if os.sep in name else f"write `./{name}`"
        elif len(name.split()) > 1:
            help = "no shell reads the command: give each argument as a string of its own"
        message = f"the program `{name}` " + (
            "does not run" if os.sep in name else "is not on PATH"
        )
        found = self.error("command", message, value=name).diagnostic
        return MissingError(found.message, at=found.position, help=help)

    def _bad_pass(self, text: str, error: str) -> BuildError:
        reason = error.strip().partition("\n")[0].rpartition("error: ")[2]
        help = "write it as inside `--pass-pipeline='builtin.module(…)'` for `mlir-opt`"
        return self.error("passes", f"cannot run `{text}`: {reason}", help=help, value=text)

    def _require_parsed(self, unit: ModuleUnit) -> None:
        if isinstance(unit, Source) and not unit.is_parsed:
            message = f"the step {self.table['name']} needs IR, and runs before there is any"
            raise self.error("name", message, help=f'give it `after = ["{_PARSE}"]`')
