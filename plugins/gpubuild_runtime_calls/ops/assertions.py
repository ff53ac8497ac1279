"""A failed `cf.assert` on the host unwinds to the exported function, where MLIR's would abort."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Assertion, Source, rewrite
from gpubuild.api.kernel import NOTICE, Tag
from gpubuild_runtime_calls.call_builder import CallBuilder

_LOCATION = Tag("place", str)  # if a pass drops it, the message only lacks its line


def record_assertion_locations(source: Source) -> None:
    """Store each host assertion's line in it, since host code is compiled without locations."""
    for op in rewrite.find(source.module.operation, "cf.assert"):
        _LOCATION.put(op, Assertion.of(op).place)


def lower_assertions(module: ir.Operation) -> None:
    runtime = CallBuilder(module)
    for op in rewrite.find(module, "cf.assert"):
        assertion = Assertion.of(op)
        place = _LOCATION.get(op) or assertion.place
        with rewrite.before(op), rewrite.unless(op.operands[0]):
            callee = "gb_warn" if NOTICE.is_on(op) else "gb_assertion_failed"
            runtime.call(callee, [runtime.string(place), runtime.string(assertion.message)])
        op.erase()
