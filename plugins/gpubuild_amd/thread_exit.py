"""Ending one thread. The chip can end only a whole wave, so the thread returns from its kernel."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import codegen, rewrite
from gpubuild.api.kernel import END_THREAD


def end_threads_by_returning(module: ir.Operation) -> None:
    """Each function that may end its thread is handed a flag, which its callers test."""
    symbols, uses = rewrite.symbols_in(module), rewrite.symbols_used(module)
    address_taken = [
        name
        for name, op in symbols.items()
        if op.name == "llvm.func" and not rewrite.is_declaration(op)
        if any(use.name == "llvm.mlir.addressof" for use in uses.get(name, ()))
    ]
    exiting, calls, has_indirect = [END_THREAD], [], False
    for name in exiting:
        found = [op for op in uses.get(name, ()) if op.name == "llvm.call"]
        if name in address_taken and not has_indirect:
            # An indirect call cannot tell which function it reaches, so all of those take the flag.
            has_indirect = True
            exiting += [other for other in address_taken if other not in exiting]
            found += [
                op for op in rewrite.find(module, "llvm.call") if "callee" not in op.attributes
            ]
        for call in found:
            calls.append((call, caller := rewrite.symbol_name(call.parent)))
            exiting += [] if caller in exiting else [caller]
    flags = {name: _add_flag(symbols[name]) for name in exiting[1:]}
    for call, caller in calls:
        _return_if_ended(_pass_flag(call, flags[caller]), flags[caller])
    symbols[END_THREAD].erase()


def _store(value: bool, flag: ir.Value) -> ir.Operation:
    bit = ir.BoolAttr.get(value)
    constant = rewrite.create("llvm.mlir.constant", (), [bit.type], value=bit).result
    return rewrite.create("llvm.store", [constant, flag])


def _add_flag(function: ir.Operation) -> ir.Value:
    entry, pointer = function.regions[0].blocks[0], ir.Type.parse("!llvm.ptr")
    if "rocdl.kernel" in function.attributes:
        with rewrite.at_start(entry):
            word = ir.IntegerType.get_signless(32)
            one = rewrite.create("llvm.mlir.constant", (), [word], value="1 : i32").result
            flag = rewrite.create("llvm.alloca", [one], [pointer], elem_type="i1").result
            _store(False, flag)
        return flag
    parameters, results = codegen.signature_of(function)
    listed = ", ".join(map(str, [*parameters, pointer]))
    type = ir.Type.parse(f"!llvm.func<{results[0] if results else 'void'} ({listed})>")
    function.attributes["function_type"] = ir.TypeAttr.get(type)
    if "arg_attrs" in function.attributes:
        attributes = [*function.attributes["arg_attrs"], ir.DictAttr.get({})]
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)
    return entry.add_argument(pointer, function.location)


def _pass_flag(call: ir.Operation, flag: ir.Value) -> ir.Operation:
    callee = call.attributes["callee"].value if "callee" in call.attributes else None
    with rewrite.before(call):
        if callee == END_THREAD:
            new = _store(True, flag)
        else:
            new = codegen.llvm_call(callee, [*call.operands, flag], list(call.results.types))
    rewrite.replace_op(call, new.results)
    return new


def _return_if_ended(after: ir.Operation, flag: ir.Value) -> None:
    block, ops = after.block, rewrite.body_ops(after.block)
    leaving, rest = block.create_after(), block.create_after()
    for op in ops[ops.index(after) + 1 :]:
        rest.append(op)
    with ir.InsertionPoint(block), after.location:
        ended = rewrite.create("llvm.load", [flag], [ir.IntegerType.get_signless(1)]).result
        sizes = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0])}
        ir.Operation.create("llvm.cond_br", [], [ended], sizes, successors=[leaving, rest])
    with ir.InsertionPoint(leaving), after.location:
        types = codegen.signature_of(after.parent)[1]
        values = [rewrite.create("llvm.mlir.poison", (), [type]).result for type in types]
        rewrite.create("llvm.return", values)
