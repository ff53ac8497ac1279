"""What one `gpubuild verify` builds and compares: each artifact or variant, and each function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.goals.artifacts import program_goals, require_artifacts
from gpubuild.commands.goals.functions import (
    Callee,
    artifact_libraries,
    choose_function,
    file_library,
    names_a_call,
)
from gpubuild.commands.goals.variants import Variant, distinct, variants_of
from gpubuild.commands.verify.builds import Binary, Builder, Suspect, is_portable, steps_for_others
from gpubuild.commands.verify.runs import Runner
from gpubuild.commands.verify.verifier import Verifier
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.project import Project
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.model.events import Notice
from gpubuild.planning.emulation import stand_in
from gpubuild.reporting.text import count


class Verification:
    def __init__(self, context: Context, project: Project, catalog: Catalog, folder: Path) -> None:
        self._context, self._project, self._catalog = context, project, catalog
        self._flags, self._device, self._folder = context.flags, context.device, folder
        passed = {name: getattr(self._flags, name) for name in ("rtol", "atol", "inputs", "size")}
        self._runner = Runner(folder, self._device, project.setting("test", "timeout", 120), passed)
        self._statuses: list[int] = []

    def run(self, is_file: bool) -> int:
        variants = self._file_goals() if is_file else self._artifact_goals()
        goals = [goal for _, goal in variants]
        request = self._project.request(goals, device=self._device)
        built = self._context.engine.build(request, announce=False)
        if built.status:
            return built.status
        chosen = distinct(built, goals, variants) if is_file else variants
        binaries = [Binary(goal, built.of_goal(goals.index(goal))) for _, goal in chosen]
        functions = [function for binary in binaries for function in binary.functions]
        has_program = any(goal.kind == "executable" for goal in goals)
        if names_a_call(self._flags) or not (functions or has_program):
            owner = self._flags.name or "the project"
            functions = choose_function(functions, self._flags.entry, owner)
        for number, ((artifact, goal), binary) in enumerate(zip(chosen, binaries, strict=True)):
            callees = [one for one in functions if one.goal is goal]
            suffix = f" [{artifact}]" if len(chosen) > 1 and (callees or is_file) else ""
            if callees or goal.kind == "executable":
                alone = replace(request, goals=(goal,), emulated=["", *built.record.emulated][-1])
                builder = Builder(
                    self._context.engine, self._catalog, alone, self._folder / f"plain{number}"
                )
                self._verify(builder, binary, [*callees] if callees else [None], suffix)
        is_wrong = ExitStatus.FAILED in self._statuses
        return ExitStatus.FAILED if is_wrong else max(self._statuses, default=0)

    def _artifact_goals(self) -> list[Variant]:
        """An executable is run whole, unless the flags name a call."""
        artifacts = require_artifacts(self._project, [self._flags.name] if self._flags.name else [])
        variants = []
        libraries = artifact_libraries(self._project, artifacts, self._folder)
        for artifact, goal in zip(artifacts, libraries, strict=True):
            if artifact.kind == "executable" and not names_a_call(self._flags):
                place = goal.files["binary"].parent
                goal = self._project.goal(
                    artifact.name,
                    "executable",
                    [*artifact.sources, *artifact.c.sources],
                    {"binary": place / artifact.name},
                    key=artifact.key,
                )
            if artifact.sources:
                variants.append(Variant(artifact.name, replace(goal, budgets=())))
        return variants

    def _file_goals(self) -> list[Variant]:
        project, folder = self._project, self._folder / "file"
        source = project.source(str(self._flags.name))
        library = file_library(project, source, folder, ())
        if not names_a_call(self._flags):
            programs = variants_of(project, program_goals(project, [source], folder, ())[0])
            request = project.request([programs[0].goal], device=self._device)
            if not self._context.engine.silent().build(replace(request, emit=())).status:
                return programs
        return variants_of(project, library)

    def _verify(
        self, builder: Builder, usual: Binary, callees: Sequence[Callee | None], suffix: str
    ) -> None:
        report, verifier = self._context.report, Verifier(builder, self._runner, usual)
        if verifier.needed:
            names = ", ".join(one.step.name for one in verifier.needed)
            report(Notice("Note", f"the reference does not build without {names}, and trusts it"))
        binaries = [(usual, list[Suspect]()), *self._with_others_steps(builder, verifier, usual)]
        for callee in callees:
            name = (f"@{callee.name}" if callee else usual.goal.name) + suffix
            if callee and any(one["kind"] == "pointer" for one in callee.signature["arguments"]):
                message = f"{name} takes a pointer, which no data can stand for"
                if len(callees) == 1:
                    raise UsageError(message)
                report(Diagnostic("warning", f"{message}, so it is not verified"))
                continue
            try:
                error = self._first_error(verifier, binaries, callee, name)
            except BuildError as raised:
                error = raised.diagnostic
            if error:
                report(error)
                self._statuses.append(error.status)

    def _first_error(
        self,
        verifier: Verifier,
        binaries: Sequence[tuple[Binary, list[Suspect]]],
        callee: Callee | None,
        name: str,
    ) -> Diagnostic | None:
        trials, loose = verifier.trials(callee, self._flags.data), set[str]()
        for binary, borrowed in binaries:
            for trial in trials:
                found = verifier.compare(binary, trial)
                if found.faults:
                    return verifier.diagnose(name, trial, [*trial.data, *found.faults], borrowed)
                loose.update(found.loose)
        if loose:
            message = f"rounding alone moves {', '.join(sorted(loose))} of {name} by over an eighth"
            help = "only a gross fault would show; a smaller --size tells more"
            self._context.report(Diagnostic("warning", message, help=help))
        takes = callee and callee.signature["arguments"]
        inputs = f" on {count(len(trials), 'set')} of inputs" if takes else ""
        self._context.report(Notice("Verified", name + inputs))
        return None

    def _with_others_steps(
        self, builder: Builder, verifier: Verifier, usual: Binary
    ) -> Iterator[tuple[Binary, list[Suspect]]]:
        """The user's steps for other targets run for this device too, where they can."""
        catalog = self._catalog
        ours = catalog.targets[verifier.reference.built.record.targets[0][0]]
        emulated = (*catalog.platforms[ours.platform].emulates[:1], *usual.built.record.emulated)
        ours = stand_in(catalog.targets[emulated[-1]], ours) if emulated else ours
        others = [catalog.targets[name] for name in usual.built.record.targets[0]]
        for target, steps in steps_for_others(catalog, ours, others):
            borrowed = [one for one in steps if is_portable(catalog, one, ours, target)]
            if borrowed and not (made := builder.make(builder.suspects, borrowed)).built.status:
                yield made, borrowed
            else:
                borrowed = []
            for one in (one for one in steps if one not in borrowed):
                message = (
                    f"the step {one.step.name} is not verified: {ours.name} cannot run its code"
                )
                help = f"verify on a device of {target.name}"
                self._context.report(Diagnostic("warning", message, help=help))
