"""Transform-dialect scripts: the one in the source, and our own."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, Source, position_of, rewrite

_ENTRY = "__transform_main"
_HOLDS_SCRIPT = "transform.with_named_sequence"


def apply_script(source: Source) -> None:
    """Run the source's transform script, `@__transform_main`, and remove it."""
    module = source.module.operation
    if not (parts := _script_ops(module)):
        return
    sequences = [op for part in parts for op in rewrite.find(part, "transform.named_sequence")]
    entries = [op for op in sequences if rewrite.symbol_name(op) == _ENTRY]
    if not entries:
        raise BuildError(
            f"this transform script has no `@{_ENTRY}` to start from",
            at=parts[0],
            help=f"write `transform.named_sequence @{_ENTRY}(%root: !transform.any_op)`",
        )
    if len(entries) > 1:
        raise BuildError(
            "a source can hold only one transform script",
            at=entries[1],
            notes=[f"{position_of(entries[0])}: the first is here"],
            help="give each script and the code that it transforms a file of their own",
        )
    rewrite.run_passes(module, "transform-interpreter")
    module.verify()  # IR that a script breaks is the user's error, not ours.
    for part in _script_ops(module):
        part.erase()
    if _HOLDS_SCRIPT in module.attributes:
        del module.attributes[_HOLDS_SCRIPT]


def run_script(module: ir.Operation, body: str) -> None:
    """Run transform ops, in which `%root` is `module` and `!op` is the type of a handle."""
    script = ir.Operation.parse(
        f"""
        !op = !transform.any_op
        module attributes {{{_HOLDS_SCRIPT}}} {{
          transform.named_sequence @{_ENTRY}(%root: !op) {{
            {body}
            transform.yield
          }}
        }}"""
    ).operation
    rewrite.run_passes(script, "strip-debuginfo")
    module.regions[0].blocks[0].append(script)
    rewrite.run_passes(module, "transform-interpreter")
    script.erase()


def _script_ops(module: ir.Operation) -> list[ir.Operation]:
    return [
        op
        for op in rewrite.body_ops(module)
        if op.name.startswith("transform.")
        or (op.name == "builtin.module" and _HOLDS_SCRIPT in op.attributes)
    ]
