"""One goal's code against its reference, and the bisection for the first step that changes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from gpubuild.commands.goals.functions import Callee
from gpubuild.commands.verify.builds import Binary, Builder, Suspect
from gpubuild.commands.verify.runs import Difference, Runner, Trial
from gpubuild.model.diagnostics import BuildError, Diagnostic, Position, UsageError

_INTEGERS = ("numbers", "indices", "small", "ones", "zeros")


class Verifier:
    def __init__(self, builder: Builder, runner: Runner, usual: Binary) -> None:
        self._builder, self._runner = builder, runner
        self.needed, self.reference = builder.reference([one.name for one in usual.functions])

    def trials(self, callee: Callee | None, data: Sequence[str]) -> list[Trial]:
        """Those of the data, or else with floats of either sign, and then with positive ones."""
        if callee is None or data or not callee.signature["arguments"]:
            return [Trial(callee, (file,)) for file in data] or [Trial(callee)]
        has_integers = any("int" in one["element"] for one in callee.signature["arguments"])
        kinds = _INTEGERS if has_integers else _INTEGERS[:1]
        found: list[Trial] = []
        for is_signed, sizes in ((True, "odd"), (False, "even"), (True, "even")):
            tried = (Trial(callee, (), is_signed, kind, sizes) for kind in kinds)
            if all(one.is_signed != is_signed for one in found):
                suitable = (one for one in tried if not self._fails(one))
                found += filter(None, [next(suitable, None)])
        if not found:
            how, *stderr = self._runner.run(self.reference, Trial(callee)).ending
            message = f"no generated input suits @{callee.name}, whose reference {how}"
            raise UsageError(
                message, notes=stderr, help="give it some with --data, --input or --size"
            )
        return found

    def compare(self, binary: Binary, trial: Trial) -> Difference:
        got, wanted = (self._runner.run(one, trial) for one in (binary, self.reference))
        if wanted.is_aborted or (wanted.status and (trial.callee or got.status != wanted.status)):
            how, *stderr = wanted.ending
            kind = UsageError if trial.callee and wanted.status == UsageError.status else BuildError
            name = f"@{trial.callee.name}" if trial.callee else binary.goal.name
            raise kind(f"the reference of {name} {how}", notes=stderr)
        any_order = self.reference.prints_from_kernels
        found = self._runner.compare(got, wanted, (), any_order)
        if found.faults and got.status == wanted.status:
            rounded = [self._runner.run(one, trial) for one in self._rounded]
            return self._runner.compare(got, wanted, rounded, any_order)
        return found

    def diagnose(
        self, name: str, trial: Trial, faults: Sequence[str], borrowed: Sequence[Suspect]
    ) -> Diagnostic:
        source = (
            trial.callee.signature["source"] if trial.callee else self.reference.goal.sources[0]
        )
        *others, last = self._bisect(trial, borrowed) or [None]
        message = f"{name} differs from its reference"
        if last is None:
            help = "no step changes it each time, so look for a race or for memory that is not set"
            return Diagnostic("error", message, Position(source), help, tuple(faults))
        whose = f" of {last.step.plugin}" if last.is_from_user else ""
        notes = [
            *faults,
            *(f"it may be {one.step.name}, whose IR does not run" for one in others if one),
        ]
        return Diagnostic(
            "error",
            f"{message}: the step {last.step.name}{whose} changes the result",
            Position(source),
            f"`--emit {last.stage}` keeps the IR that the stage leaves",
            tuple(notes),
            stage=last.stage,
            step=last.step.name,
        )

    @cached_property
    def _rounded(self) -> list[Binary]:
        made = (self._builder.make(self.needed, rounding=way) for way in ("up", "down"))
        return [one for one in made if not one.built.status]

    def _fails(self, trial: Trial) -> bool:
        return self._runner.run(self.reference, trial).status != 0

    def _bisect(self, trial: Trial, borrowed: Sequence[Suspect]) -> Sequence[Suspect | None]:
        """The first step after which the result differs comes last, after any that may hide it."""
        suspects = [one for one in self._builder.suspects if one not in self.needed]
        verdicts: dict[int, bool | None] = {0: False}

        def differs(count: int) -> bool | None:
            """With so many suspects run as usual. None if their IR does not build by itself."""
            if count not in verdicts:
                binary = self._builder.make([*self.needed, *suspects[:count]], borrowed)
                faults = None if binary.built.status else self.compare(binary, trial).faults
                verdicts[count] = None if faults is None else bool(faults)
            return verdicts[count]

        def bounds() -> tuple[int, int]:
            wrong = min((n for n, verdict in verdicts.items() if verdict), default=len(suspects))
            return max(
                n for n, verdict in verdicts.items() if verdict is False and n <= wrong
            ), wrong

        # A later step of the user's may undo an earlier one, which bisection alone would pass over.
        any(differs(count) for count in _around_users(suspects))
        while open := [n for n in range(*bounds()) if n not in verdicts]:
            differs(open[len(open) // 2])
        right, wrong = bounds()
        return suspects[right:wrong] if differs(wrong) else []


def _around_users(suspects: Sequence[Suspect]) -> Iterator[int]:
    for index, suspect in enumerate(suspects):
        if suspect.is_from_user:
            yield from (index, index + 1)
