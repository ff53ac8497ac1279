"""The Python wrapper of each exported function."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from gpubuild.api import Export, ValueType
from gpubuild_python.element_types import element_of, layout_of


def python_name(name: str, reserved: Collection[str], others: Collection[str]) -> str:
    """`name`, unless it is a keyword or reserved. Then `_`s set it apart from `others` too."""
    if not keyword.iskeyword(name) and name not in reserved:
        return name
    name += "_"
    while name in reserved or name in others:
        name += "_"
    return name


def docstring(text: str, indent: str = "") -> str:
    """A docstring literal, with quotes, backslashes and all but printable ASCII escaped."""
    text = re.sub(r'[\\"]|[^\n -~]', lambda c: f"\\U{ord(c[0]):08x}", text)
    text = text.replace("\\U00000022", '\\"').replace("\\U0000005c", "\\\\")
    lines = f'"""{text}\n"""'.split("\n")
    return "\n".join(indent + line if line else "" for line in lines)


def _tuple(items: Iterable[str]) -> str:
    listed = list(items)
    return f"({', '.join(listed)}{',' * (len(listed) == 1)})"


class _Value(NamedTuple):
    """An argument or a result, as the function's caller sees it."""

    name: str
    label: str
    """The start of its error messages, without its type."""
    types: tuple[ValueType, ...]
    written: bool

    @property
    def is_array(self) -> bool:
        return self.types[0].kind == "memref"

    @property
    def is_sparse(self) -> bool:
        return self.types[0].sparse is not None

    @property
    def text(self) -> str:
        type = self.types[0]
        if type.sparse is None:
            return type.text
        sizes = "".join(f"{'?' if size is None else size}x" for size in type.sparse.shape)
        kind = "sparse" if type.sparse.format == "other" else type.sparse.format
        return f"{kind} tensor<{sizes}{self.types[-1].element}>"

    def hint(self, array: str | None) -> str:
        """`array` stands for any array; if it is None, NumPy's does."""
        element = element_of(self.types[0])
        if self.is_array:
            return array or element.array_hint
        return "_t.Any" if self.is_sparse else element.scalar_hint

    def operand(self, is_result: bool) -> str:
        """As the module's `_Operand`."""
        type, element = self.types[0], element_of(self.types[0])
        kinds = {"bool": "bool", "int": "SymInt", "float": "float", "complex": "complex"}
        kind = kinds.get(element.scalar_hint, "") if type.kind == "scalar" else ""
        if self.is_array and not (is_result and type.shape is None):
            kind = "Tensor"
        if self.is_sparse or (element.name.startswith("float8") and not self.is_array):
            kind = ""
        fields = [repr(self.name), repr(kind), repr(element.name)]
        fields += ["is_written=True"] if self.written and not is_result else []
        fields += ["is_packed=False"] if type.strides is not None else []
        return f"_Operand({', '.join(fields)})"

    def parameters(self) -> Iterator[str]:
        for type in self.types:
            part = f"_{type.sparse.parts[type.part]}" if type.sparse else ""
            element = element_of(type)
            fields = [repr(f"{self.label}{part} ({type.text})"), repr(element.name), str(type.size)]
            fields += [f"bits={element.bits}"] if element.bits else []
            fields += ["written=True"] if self.written else []
            yield f"_Parameter({', '.join(fields)})"


class Wrapper:
    def __init__(
        self, index: int, export: Export, name: str, qualify: Callable[[str], str]
    ) -> None:
        """`qualify` rewrites the built-ins in a type hint that the library's functions shadow."""
        self._index, self._export, self._name, self._qualify = index, export, name, qualify
        symbol, names = export.symbol, (*export.arguments, *export.results)
        values, number = [], 0
        for position, (given, types) in enumerate(export.parameters):
            is_result = position >= len(export.arguments)
            label = f"{symbol.name}: {'result' if is_result else 'argument'} {given}"
            written = types[0].kind == "memref" and number not in symbol.unwritten
            values.append(_Value(python_name(given, (), names), label, types, written))
            number += len(types)
        self._arguments = values[: len(export.arguments)]
        self._results = values[len(export.arguments) :]

    def text(self) -> str:
        values = (*self._arguments, *self._results)
        parameters = "".join(f"    {p},\n" for value in values for p in value.parameters())
        lines = [f"_call_{self._index} = _bind(\n    {self._index},\n{parameters})"]
        lines += [
            f"_layout_{self._index}_{value.name} = {layout_of(value.types)}"
            for value in values
            if value.is_sparse
        ]
        lines.append("\n")
        # Where the results are follows from where the arguments are.
        on_host = self._signature(None, None, "None")
        anywhere = self._signature("_Tensor", "_t.Any", "_Tensor | None")
        if any(r.is_array for r in self._results) and not any(a.is_sparse for a in self._arguments):
            lines += ["@_t.overload", f"{on_host} ...", "@_t.overload", f"{anywhere} ..."]
        lines += [anywhere, docstring(self._description(), "    ")]
        lines += [f"    {line}" for line in self._body()]
        return "\n".join([*lines, "\n", *self._operator()]) + "\n"

    def _operator(self) -> Iterator[str]:
        symbol = self._export.symbol
        sizes = symbol.result_sizes or [type.shape or () for type in symbol.results]
        yield f"_operators[{self._name!r}] = _Operator("
        yield f"    {self._name},"
        yield f"    {_tuple(value.operand(False) for value in self._arguments)},"
        yield f"    {_tuple(value.operand(True) for value in self._results)},"
        yield f"    lambda a: {_tuple(_tuple(map(str, one)) for one in sizes)},"
        yield ")"

    def _signature(self, argument: str | None, result: str | None, output: str) -> str:
        """With these hints for an array argument, an array result and an output keyword."""
        parameters = [f"{a.name}: {self._qualify(a.hint(argument))}" for a in self._arguments]
        if outputs := [f"{r.name}: {output} = None" for r in self._results if r.is_array]:
            parameters += ["*", *outputs]
        hints = [r.hint(result) for r in self._results] or ["None"]
        returned = hints[0] if len(hints) == 1 else f"tuple[{', '.join(hints)}]"
        return f"def {self._name}({', '.join(parameters)}) -> {self._qualify(returned)}:"

    def _description(self) -> str:
        lines = [f"Call the MLIR function @{self._export.symbol.name}."]
        if self._arguments:
            lines += ["", "Args:"]
        for argument in self._arguments:
            lines.append(f"    {argument.name}: {argument.text}{', written' * argument.written}")
        if self._results:
            lines += ["", "Returns:"]
        for result in self._results:
            filled = f", new unless {result.name}= supplies it" if result.is_array else ""
            lines.append(f"    {result.name}: {result.text}{filled}")
        return "\n".join(lines)

    def _body(self) -> list[str]:
        layout = f"_layout_{self._index}_"
        values = [
            f"*{layout}{a.name}.parts_of({a.name}, {a.label!r})" if a.is_sparse else a.name
            for a in self._arguments
        ]
        values += [r.name if r.is_array else "None" for r in self._results for _ in r.types]
        call = f"_call_{self._index}({', '.join(values)})"
        if not self._results:
            return [call]
        if not any(result.is_sparse for result in self._results):
            return [f"return {call}"]
        results, start = [], 0
        for result in self._results:
            end = start + len(result.types)
            joined = f"{layout}{result.name}.join(_parts[{start}:{end}])"
            results.append(joined if result.is_sparse else f"_parts[{start}]")
            start = end
        return [f"_parts = {call}", f"return {', '.join(results)}"]
