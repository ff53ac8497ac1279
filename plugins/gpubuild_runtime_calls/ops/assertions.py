"""A failed `cf.assert` on the host unwinds to the exported function, where MLIR's would abort."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Assertion, Source, rewrite
from gpubuild_runtime_calls.call_builder import Runtime

_PLACE = "gpubuild.place"
_NOTICE = "gpubuild.notice"  # marks an assertion that only warns


def note_places(source: Source) -> None:
    """Write each host assertion's place into it, since the host is compiled without locations."""
    for op in rewrite.find(source.module.operation, "cf.assert"):
        op.attributes[_PLACE] = ir.StringAttr.get(Assertion.of(op).place)


def lower_assertions(module: ir.Operation) -> None:
    runtime = Runtime(module)
    for op in rewrite.find(module, "cf.assert"):
        assertion = Assertion.of(op)
        place = op.attributes[_PLACE].value if _PLACE in op.attributes else assertion.place
        with rewrite.before(op), rewrite.unless(op.operands[0]):
            callee = "gb_warn" if _NOTICE in op.attributes else "gb_assertion_failed"
            runtime.call(callee, [runtime.text(place), runtime.text(assertion.message)])
        op.erase()
