"""Questions about IR, each answered once. An op that they do not know gets the cautious answer.

Each takes time in proportion to what it looks at. Objects cache their answers, so make new ones
after changing the ops that were asked about.
"""

from gpubuild.api.analysis.control.flow import (
    LOOPS,
    destinations,
    frame_of,
    is_repeated,
    runs_once,
    sources,
)
from gpubuild.api.analysis.control.inductions import AffineBound, Induction, inductions_of
from gpubuild.api.analysis.control.symbols import Symbols, first_argument
from gpubuild.api.analysis.dataflow.divergence import Divergence
from gpubuild.api.analysis.dataflow.provenance import Provenance
from gpubuild.api.analysis.dataflow.variance import Variance
from gpubuild.api.analysis.dependence.dependences import (
    Assumption,
    Dependences,
    Disjoint,
    Injective,
)
from gpubuild.api.analysis.indices.addresses import alignment_of, divisor_of, offset_of, strides_of
from gpubuild.api.analysis.indices.bounds import Bounds, bounds_of
from gpubuild.api.analysis.indices.polynomials import Forms, Polynomial, Quotient, Term
from gpubuild.api.analysis.indices.ranges import range_of
from gpubuild.api.analysis.memory.aliases import may_overlap, origins, tensor_aliases
from gpubuild.api.analysis.memory.effects import Access, Effects, conflicts, is_device_math
from gpubuild.api.analysis.memory.op_effects import (
    Effect,
    can_speculate,
    own_effects,
    uses_pointers,
)
from gpubuild.api.analysis.memory.uses import (
    Use,
    Uses,
    is_asynchronous,
    outlives_frame,
    outlives_iteration,
    results_of,
)
from gpubuild.api.analysis.memory.views import (
    ALLOCATIONS,
    is_allocation,
    is_confined,
    is_whole,
    overlaps_itself,
    root_of,
    view_chain,
)
from gpubuild.api.ir.operands import Role, role_of

__all__ = [
    "ALLOCATIONS",
    "LOOPS",
    "Access",
    "AffineBound",
    "Assumption",
    "Bounds",
    "Dependences",
    "Disjoint",
    "Divergence",
    "Effect",
    "Effects",
    "Forms",
    "Induction",
    "Injective",
    "Polynomial",
    "Provenance",
    "Quotient",
    "Role",
    "Symbols",
    "Term",
    "Use",
    "Uses",
    "Variance",
    "alignment_of",
    "bounds_of",
    "can_speculate",
    "conflicts",
    "destinations",
    "divisor_of",
    "first_argument",
    "frame_of",
    "inductions_of",
    "is_allocation",
    "is_asynchronous",
    "is_confined",
    "is_device_math",
    "is_repeated",
    "is_whole",
    "may_overlap",
    "offset_of",
    "origins",
    "outlives_frame",
    "outlives_iteration",
    "overlaps_itself",
    "own_effects",
    "range_of",
    "results_of",
    "role_of",
    "root_of",
    "runs_once",
    "sources",
    "strides_of",
    "tensor_aliases",
    "uses_pointers",
    "view_chain",
]
