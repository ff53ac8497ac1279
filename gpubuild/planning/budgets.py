"""Budgets: the most that a kernel may use. They are checked on results, and are in no key."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpubuild.manifest.document import Key
from gpubuild.manifest.project import DEFAULT_TARGETS
from gpubuild.manifest.request import Goal, Request
from gpubuild.model.diagnostics import Diagnostic, suggest
from gpubuild.model.kernels import BuiltKernel, Variant

_USAGE_TEXTS = {
    "registers": "uses {:,} registers",
    "spills": "spills {:,} bytes",
    "shared-memory": "uses {:,} bytes of shared memory",
}


def check_budgets(
    request: Request, goal: Goal, kernels: Sequence[BuiltKernel]
) -> Iterator[Diagnostic]:
    """What is wrong with one artifact's kernels, or with the budgets that are its own."""
    for built in kernels:
        # A check assembles nothing, so it has no figures.
        limits = {} if request.check_only else _limits(request, goal, built.kernel.name)
        for key, limit in limits.values():
            figures = {v.target: n for v in built.variants if (n := _usage(v, key[-1])) is not None}
            if not figures:
                yield _unmeasured(request, key, built)
            elif max(figures.values()) > limit:
                yield _overrun(key, limit, built, figures)
            elif key[-1] == "shared-memory" and any(None in _dynamic(v) for v in built.variants):
                message = (
                    f"the budget {'.'.join(key)} does not cover the dynamic shared memory of "
                    f"kernel {built.kernel.name}, whose size is known only at run time"
                )
                yield Diagnostic("warning", message, built.kernel.position)
    for key in goal.budgets:
        if key != ("budget",):
            yield from _unknown_names(request, key, kernels, goal.name)


def check_budget_names(request: Request, kernels: Sequence[BuiltKernel]) -> Iterator[Diagnostic]:
    """The project's budgets may name any artifact's kernels, so only a whole build can tell."""
    artifacts = sum(len(request.document.table.get(k, {})) for k in ("library", "executable"))
    if sum(bool(goal.budgets) for goal in request.goals) >= max(artifacts, 1):
        yield from _unknown_names(request, ("budget",), kernels, "the project")


def _limits(request: Request, goal: Goal, kernel: str) -> dict[str, tuple[Key, int]]:
    """For each resource, the key and the value of the narrowest budget."""
    keys = [*goal.budgets, *((*key, "kernel", kernel) for key in goal.budgets)]
    return {
        resource: ((*key, resource), limit)
        for key in keys
        for resource, limit in request.document.table_at(key).items()
        if resource in _USAGE_TEXTS
    }


def _dynamic(variant: Variant) -> list[int | None]:
    kernel = variant.kernel
    return [one.dynamic_shared for one in ([kernel.shape] if kernel.shape else kernel.launches)]


def _usage(variant: Variant, resource: str) -> int | None:
    usage = variant.usage
    if resource == "shared-memory":
        static = usage.shared if usage else variant.kernel.shared
        return static + max(filter(None, _dynamic(variant)), default=0)
    if usage is None:
        return None
    return usage.registers if resource == "registers" else usage.spills


def _overrun(key: Key, limit: int, built: BuiltKernel, figures: dict[str, int]) -> Diagnostic:
    over = sorted((t for t in figures if figures[t] > limit), key=lambda target: -figures[target])
    worst, *others = (f"{_USAGE_TEXTS[key[-1]].format(figures[t])} on {t}" for t in over)
    return Diagnostic(
        "error",
        f"kernel {built.kernel.name} {worst}; its budget is {limit:,}",
        built.kernel.position,
        help=f"the budget is {'.'.join(key)}; `gpubuild inspect` lists every kernel's figures",
        notes=tuple(f"it {other}" for other in others),
    )


def _unmeasured(request: Request, key: Key, built: BuiltKernel) -> Diagnostic:
    targets = ", ".join(variant.target for variant in built.variants)
    message = f"the budget of {key[-1]} cannot be checked: no figure exists for {targets}"
    help = "only code that is assembled for a chip has one; add a target such as sm_80"
    error = request.document.error(key, message, help=help).diagnostic
    # Whoever narrows a project to `--target cpu` for a while still wants their build.
    usual = request.document.table_at(("project",)).get("targets", DEFAULT_TARGETS)
    narrowed = request.document.name and set(request.targets) != set(usual)
    return replace(error, severity="warning") if narrowed else error


def _unknown_names(
    request: Request, key: Key, kernels: Sequence[BuiltKernel], owner: str
) -> Iterator[Diagnostic]:
    known = sorted({built.kernel.name for built in kernels})
    for name in request.document.table_at((*key, "kernel")):
        if name not in known:
            message = f"this budget is for the kernel `{name}`, which {owner} does not have"
            help = suggest(name, known)
            yield request.document.error((*key, "kernel", name), message, help=help).diagnostic
