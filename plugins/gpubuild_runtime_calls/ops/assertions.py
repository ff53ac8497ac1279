"""A failed `cf.assert` on the host unwinds to the exported function, where MLIR's would abort."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Assertion, Source, rewrite
from gpubuild_runtime_calls.call_builder import CallBuilder

_LOCATION = "gpubuild.place"  # if a pass drops it, the message only lacks its line
_NOTICE = "gpubuild.notice"  # marks an assertion that only warns


def record_assertion_locations(source: Source) -> None:
    """Store each host assertion's line in it, since host code is compiled without locations."""
    for op in rewrite.find(source.module.operation, "cf.assert"):
        op.attributes[_LOCATION] = ir.StringAttr.get(Assertion.of(op).place)


def lower_assertions(module: ir.Operation) -> None:
    runtime = CallBuilder(module)
    for op in rewrite.find(module, "cf.assert"):
        assertion = Assertion.of(op)
        place = op.attributes[_LOCATION].value if _LOCATION in op.attributes else assertion.place
        with rewrite.before(op), rewrite.unless(op.operands[0]):
            callee = "gb_warn" if _NOTICE in op.attributes else "gb_assertion_failed"
            runtime.call(callee, [runtime.string(place), runtime.string(assertion.message)])
        op.erase()
