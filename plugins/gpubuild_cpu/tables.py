"""The gb_cpu_module through which the driver finds a group's kernels, and the entry of each."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from mlir import ir

from gpubuild.api import codegen, rewrite
from gpubuild_cpu.program import Program, address_space
from gpubuild_cpu.routines import PATIENCE, SELF, address_of, read

MODULE = "gb.module"


def describe(
    program: Program, shared: Mapping[str, int], span_count: int, places: Sequence[str]
) -> str:
    """Adds an unpacker for each kernel to the module, and returns the rest as LLVM IR."""
    parts, kernels = [], []
    for index, name in enumerate(program.kernels):
        function = program.symbols[name]
        codegen.define_unpacker(function, f"gb.unpack.{index}")
        parts += [_entry(index), f"@gb.name.{index} = private constant {_string(name)}"]
        fields = f"ptr @gb.name.{index}, ptr @gb.run.{index}, i32 {shared[name]}"
        kernels.append(f"{{ {fields}, i32 {_most_threads(function)} }}")
    variables = [_variable(program, variable) for variable in program.own_variables.values()]
    counts = f"i32 {len(kernels)}, i32 {len(variables)}, i32 {span_count}, i32 {len(places)}"
    names = [f"@gb.place.{index}" for index in range(len(places))]
    parts += [f"{n} = private constant {_string(p)}" for n, p in zip(names, places, strict=True)]
    fields = f"ptr @gb.kernels, ptr @gb.globals, {counts}, ptr @gb.places"
    return "\n".join(
        (
            *parts,
            f"@gb.kernels = private constant {_array('%gb.kernel', kernels)}",
            f"@gb.globals = private constant {_array('%gb.global', variables)}",
            f"@gb.places = private constant {_array('ptr', names)}",
            f"@{MODULE} = constant %gb.module {{ {fields} }}",
            "",
        )
    )


def _entry(index: int) -> str:
    return f"""
      define internal void @gb.run.{index}(ptr noalias readonly %pack) nounwind {{
      entry:
        {SELF}{read("index")}{address_of("end")}{address_of("patience")}
        br label %loop
      loop:
        %thread = phi i32 [ %index, %entry ], [ %next, %loop ]
        store i32 %thread, ptr %index.at
        store i32 {PATIENCE}, ptr %patience.at
        call void @gb.unpack.{index}(ptr %pack, ptr null)
        %next = add nuw i32 %thread, 1
        %end = load i32, ptr %end.at
        %again = icmp ult i32 %next, %end
        br i1 %again, label %loop, label %done
      done:
        ret void
      }}"""


def _most_threads(function: ir.Operation) -> int:
    keys = [key for key in ("nvvm.reqntid", "nvvm.maxntid") if key in function.attributes]
    return min((math.prod(function.attributes[key]) for key in keys), default=0)


def _variable(program: Program, variable: ir.Operation) -> str:
    address = f"@{rewrite.symbol_name(variable)}"
    if space := address_space(variable):
        address = f"addrspacecast (ptr addrspace({space}) {address} to ptr)"
    writable = "constant" not in variable.attributes
    return f"{{ ptr {address}, i64 {program.size_of(variable)}, i64 {writable:d} }}"


def _array(type: str, items: list[str]) -> str:
    return f"[{len(items)} x {type}] [{', '.join(f'{type} {item}' for item in items)}]"


def _string(text: str) -> str:
    data = text.encode() + b"\0"
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    return f'[{len(data)} x i8] c"{escaped}"'
