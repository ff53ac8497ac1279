"""`gpubuild verify`: run code as built and as a plain reference, and name the step that differs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals import functions as callables
from gpubuild.commands.goals.artifacts import (
    chosen_device,
    is_file_name,
    program_goals,
    require_artifacts,
)
from gpubuild.commands.goals.functions import Callee, CallFlags
from gpubuild.commands.goals.variants import Variant, distinct, variants_of
from gpubuild.commands.verify.builds import Binary, Builder, Suspect, is_portable, steps_for_others
from gpubuild.commands.verify.runs import Runner
from gpubuild.commands.verify.verifier import Verifier
from gpubuild.engine.engine import build
from gpubuild.engine.workshop import Workshop
from gpubuild.execution.scratch import Scratch
from gpubuild.manifest.project import Project, require_files
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.model.events import Notice
from gpubuild.reporting.text import count


def verify(session: Session, flags: CallFlags) -> int:
    require_files(flags.data)
    is_file = bool(flags.name and is_file_name(flags.name))
    project = Project.find(session.choices, required=not is_file)
    with Scratch() as folder, closing(Workshop(session, project.request([]))) as workshop:
        command = _Command(session._replace(workshop=workshop), project, flags, Path(folder))
        return command.run(is_file)


class _Command:
    def __init__(self, session: Session, project: Project, flags: CallFlags, folder: Path) -> None:
        self._session, self._project, self._flags, self._folder = session, project, flags, folder
        self._device = chosen_device(flags.device)
        passed = {name: getattr(flags, name) for name in ("rtol", "atol", "inputs", "size")}
        self._runner = Runner(folder, self._device, project.setting("test", "timeout", 120), passed)
        self._statuses: list[int] = []

    def run(self, is_file: bool) -> int:
        variants = self._file_goals() if is_file else self._artifact_goals()
        goals = [goal for _, goal in variants]
        request = self._project.request(goals, device=self._device)
        built = build(self._session, request, announce=False)
        if built.status:
            return built.status
        chosen = distinct(built, goals, variants) if is_file else variants
        binaries = [Binary(goal, built.of_goal(goals.index(goal))) for _, goal in chosen]
        functions = [function for binary in binaries for function in binary.functions]
        if self._flags.names_a_call or not (
            functions or any(g.kind == "executable" for g in goals)
        ):
            owner = self._flags.name or "the project"
            functions = callables.choose(functions, self._flags.entry, owner)
        for number, ((artifact, goal), binary) in enumerate(zip(chosen, binaries, strict=True)):
            callees = [one for one in functions if one.goal is goal]
            suffix = f" [{artifact}]" if len(chosen) > 1 and (callees or is_file) else ""
            if callees or goal.kind == "executable":
                alone = replace(request, goals=(goal,))
                builder = Builder(self._session, alone, self._folder / f"plain{number}")
                self._verify(builder, binary, [*callees] if callees else [None], suffix)
        is_wrong = ExitStatus.FAILED in self._statuses
        return ExitStatus.FAILED if is_wrong else max(self._statuses, default=0)

    def _artifact_goals(self) -> list[Variant]:
        """An executable is run whole, unless the flags name a call."""
        artifacts = require_artifacts(self._project, [self._flags.name] if self._flags.name else [])
        variants = []
        libraries = callables.artifact_goals(self._project, artifacts, self._folder)
        for artifact, goal in zip(artifacts, libraries, strict=True):
            if artifact.kind == "executable" and not self._flags.names_a_call:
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
        library = callables.file_goal(project, source, folder, ())
        if not self._flags.names_a_call:
            programs = variants_of(project, program_goals(project, [source], folder, ())[0])
            request = project.request([programs[0].goal], device=self._device)
            if not build(self._session.silent(), replace(request, emit=())).status:
                return programs
        return variants_of(project, library)

    def _verify(
        self, builder: Builder, usual: Binary, callees: Sequence[Callee | None], suffix: str
    ) -> None:
        report, verifier = self._session.report, Verifier(builder, self._runner, usual)
        if verifier.needed:
            names = ", ".join(one.step.name for one in verifier.needed)
            report(Notice("Note", f"the reference does not build without {names}, and trusts it"))
        binaries = [(usual, list[Suspect]()), *self._with_others_steps(builder, verifier, usual)]
        for callee in callees:
            name = (f"@{callee.name}" if callee else usual.goal.name) + suffix
            if callee and any(one["kind"] == "pointer" for one in callee.facts["arguments"]):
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
                found = verifier.contrast(binary, trial)
                if found.faults:
                    return verifier.blame(name, trial, [*trial.data, *found.faults], borrowed)
                loose.update(found.loose)
        if loose:
            message = f"rounding alone moves {', '.join(sorted(loose))} of {name} by over an eighth"
            help = "only a gross fault would show; a smaller --size tells more"
            self._session.report(Diagnostic("warning", message, help=help))
        takes = callee and callee.facts["arguments"]
        inputs = f" on {count(len(trials), 'set')} of inputs" if takes else ""
        self._session.report(Notice("Verified", name + inputs))
        return None

    def _with_others_steps(
        self, builder: Builder, verifier: Verifier, usual: Binary
    ) -> Iterator[tuple[Binary, list[Suspect]]]:
        """The user's steps for other targets run for this device too, where they can."""
        assert self._session.workshop
        catalog = self._session.workshop.catalog
        ours = catalog.targets[verifier.reference.built.record.targets[0][0]]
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
                self._session.report(Diagnostic("warning", message, help=help))
