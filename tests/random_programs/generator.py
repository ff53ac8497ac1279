"""From a seed to a program."""

from functools import partial

from .builder import Builder
from .rules import RULES
from .rules.bufferization import to_tensor
from .rules.memrefs import deallocate
from .rules.scalars import convert
from .rules.sparse import to_dense
from .values import DTYPES


def generate(seed):
    b = Builder(seed, RULES)
    b.statements(b.between(1, 5))
    program = b.program
    used = {value for op in program.walk(program.body) for value in program.operands(op)}
    allocated = [op.results[0] for op in program.body.ops if op.text.startswith("memref.alloc")]
    owned = [op.results[0] for op in program.body.ops if op.text.startswith("memref.alloc(")]
    for value in dict.fromkeys(x for x in b.visible if x.data is None):
        # What is returned cannot be fused away, so most values that have a use are not.
        likely = value not in used or value in allocated
        if value.kind != "vector" and b.chance(0.9 if likely else 0.1 * bool(value.shape)):
            shown = []
            if value in owned and value.element in DTYPES and b.chance(0.7):
                owned.remove(value)
                program.returned.append(value)
            elif b.attempt(partial(observe, value=value, shown=shown)):
                program.returned.extend(shown)
    for value in owned:
        b.attempt(partial(deallocate, memref=value))
    return program


def observe(b, value, shown):
    """Make of the value something that NumPy can receive."""
    if value.kind == "memref":
        value = to_tensor(b, value)
    if value.kind == "sparse":
        value = to_dense(b, value)
    if value.element not in DTYPES:
        value = convert(b, value, "i8" if value.element == "i4" else "f32")
    shown.append(value)
