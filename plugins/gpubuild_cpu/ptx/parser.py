"""The parser of a module's declarations and statements. It gives no instruction a meaning."""

from __future__ import annotations

import posixpath
import re

from gpubuild_cpu.ptx.lexer import Tokens
from gpubuild_cpu.ptx.operands import (
    MAX_NESTING,
    is_name,
    parse_initializer,
    parse_integer,
    parse_name,
    parse_operand,
    parse_size,
)
from gpubuild_cpu.ptx.syntax import (
    BITS,
    Function,
    Instruction,
    Label,
    Module,
    Name,
    Operand,
    Place,
    Scope,
    Variable,
)

_LINKAGES = (".visible", ".extern", ".weak", ".common")
_SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
_VECTORS = {".v2": 2, ".v4": 4, ".v8": 8}
_Point = tuple[int, ...]
"""A file's number, a line and a column."""


def parse(text: str) -> Module:
    return _Parser(text).module()


def _unquote(token: str) -> str:
    def unescape(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8) % 256]) if found[1] else found[2]

    data = token[1:-1].encode(errors="replace")
    return re.sub(rb"\\(?:([0-7]{1,3})|(.))", unescape, data).decode(errors="replace")


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = Tokens(text)
        self._module = Module()
        self._files: dict[int, str] = {}
        self._locations: dict[tuple[_Point, _Point], int] = {}
        self._callers: dict[_Point, _Point] = {}
        self._location = 0

    def module(self) -> Module:
        tokens = self._tokens
        while tokens.next:
            is_extern = False
            while tokens.next in _LINKAGES:
                is_extern |= tokens.take() == ".extern"
            if tokens.next in (".entry", ".func"):
                self._function()
            elif tokens.next in _SPACES:
                self._variables(self._module.scope, is_extern)
            else:
                self._directive()

        def place(point: _Point, caller: _Point = ()) -> Place:
            outer = place(caller) if caller else None
            return Place(self._files.get(point[0], "?"), point[1], point[2], outer)

        self._module.places += [place(*points) for points in self._locations]
        return self._module

    def _directive(self) -> None:
        tokens = self._tokens
        if tokens.accept(".version") or tokens.accept(".target"):
            while tokens.take() and tokens.accept(","):
                pass
        elif tokens.accept(".address_size"):
            if parse_size(tokens) != 64:
                raise tokens.error("the cpu device has only 64-bit addresses")
        elif tokens.accept(".file"):
            number = parse_size(tokens)
            parts = [_unquote(part) for part in tokens.rest_of_line() if part.startswith('"')]
            self._files[number] = posixpath.normpath(posixpath.join("", *parts))
        elif tokens.accept(".loc"):
            self._loc()
        elif tokens.accept(".section"):
            self._skip_past("}")
        elif tokens.accept(".pragma"):
            self._skip_past(";")
        elif tokens.next.startswith("."):
            raise tokens.error(f"the cpu device has no `{tokens.next[:40]}`")
        else:
            raise tokens.unexpected("a declaration")

    def _skip_past(self, token: str) -> None:
        while self._tokens.take() != token:
            pass

    def _loc(self) -> None:
        tokens = self._tokens
        point: _Point = tuple(parse_size(tokens) for _ in range(3))
        caller: _Point = ()
        if tokens.accept(","):
            self._skip_past("inlined_at")
            caller = tuple(parse_size(tokens) for _ in range(3))
            caller = self._callers.get(caller) or caller
        self._callers[point] = caller
        if point[1]:  # else a compiler made the code, and the last line is the best guess
            self._location = self._locations.setdefault((point, caller), len(self._locations) + 1)

    def _declaration(self, is_extern: bool = False) -> Variable:
        """Up to the name."""
        tokens = self._tokens
        if tokens.next not in _SPACES:
            raise tokens.unexpected("a state space")
        variable = Variable("", tokens.take()[1:], "", tokens.line, is_extern=is_extern)
        is_pointer = False
        while tokens.next.startswith("."):
            word = tokens.take()
            if word == ".align":
                alignment = parse_size(tokens)
                if alignment.bit_count() != 1:
                    raise tokens.error("an alignment must be a power of two")
                variable.alignment = variable.alignment if is_pointer else alignment
            elif word in _VECTORS:
                variable.vector = _VECTORS[word]
            elif word[1:] in BITS:
                variable.type = word[1:]
            elif word == ".attribute":
                self._skip_past(")")
            elif not (is_pointer := word == ".ptr" or (is_pointer and word in _SPACES)):
                raise tokens.error(f"the cpu device has no variables of `{word[:40]}`")
        if not variable.type:
            raise tokens.unexpected("a type")
        return variable

    def _declarator(self, kind: Variable, scope: Scope) -> Variable:
        tokens = self._tokens
        name = parse_name(tokens)
        variable = Variable(
            name,
            kind.space,
            kind.type,
            tokens.line,
            kind.vector,
            (),
            kind.alignment,
            kind.is_extern,
        )
        if variable.space == "reg" and tokens.accept("<"):
            scope.ranges[name] = variable, parse_size(tokens)
            tokens.expect(">")
            return variable
        while tokens.accept("["):
            variable.shape += (0 if tokens.next == "]" else parse_integer(tokens),)
            if variable.shape[-1] < 0 or len(variable.shape) > MAX_NESTING:
                raise tokens.error(f"`{name}` cannot have this shape")
            tokens.expect("]")
        if tokens.accept("="):
            variable.initializer = parse_initializer(tokens)
        if not (kind.is_extern and name in scope.variables):
            scope.variables[name] = variable
        return variable

    def _variables(self, scope: Scope, is_extern: bool) -> None:
        kind = self._declaration(is_extern)
        while self._declarator(kind, scope) and self._tokens.accept(","):
            pass
        self._tokens.expect(";")

    def _parameters(self, scope: Scope) -> list[Variable]:
        found: list[Variable] = []
        if self._tokens.accept("("):
            while not self._tokens.accept(")"):
                if found:
                    self._tokens.expect(",")
                found.append(self._declarator(self._declaration(), scope))
        return found

    def _function(self) -> None:
        tokens, scope = self._tokens, Scope(self._module.scope)
        is_kernel, line = tokens.take() == ".entry", tokens.line
        results = self._parameters(scope)
        name, parameters, directives = parse_name(tokens), self._parameters(scope), {}
        while tokens.next.startswith("."):
            if tokens.next == ".pragma":
                self._directive()
                continue
            values: list[int] = []
            directives[tokens.take()[1:]] = values
            while tokens.next[:1].isdigit():
                values.append(parse_size(tokens))
                tokens.accept(",")
        function = Function(name, is_kernel, line, results, parameters, directives, None)
        if tokens.accept(";"):
            self._module.functions.setdefault(name, function)
            return
        tokens.expect("{")
        self._location, function.body = 0, []
        self._block(Scope(scope), function.body, 1)
        self._module.functions[name] = function

    def _block(self, scope: Scope, body: list[Instruction | Label], depth: int) -> None:
        tokens = self._tokens
        if depth > MAX_NESTING:
            raise tokens.error(f"the PTX is nested deeper than the limit of {MAX_NESTING}")
        while (token := tokens.next) != "}":
            if is_name(token) or token == "@":
                self._statement(scope, body)
            elif tokens.accept("{"):
                self._block(Scope(scope), body, depth + 1)
            elif token in _SPACES or tokens.accept(".extern"):
                self._variables(scope, token == ".extern")
            elif not tokens.accept(";"):
                self._directive()
        tokens.take()

    def _statement(self, scope: Scope, body: list[Instruction | Label]) -> None:
        tokens, guard, line = self._tokens, None, self._tokens.line
        if tokens.accept("@"):
            is_negated = tokens.accept("!")
            guard = Name(parse_name(tokens), is_negated=is_negated)
        word = parse_name(tokens)
        if guard is None and tokens.accept(":"):
            return self._label(word, scope, body)
        while tokens.next[:1] == "." and tokens.next[1:2].isalpha():
            word += tokens.take()
        operands: list[Operand] = []
        is_call = word.startswith("call")
        while not tokens.accept(";"):
            if operands:
                tokens.expect(",")
            operands.append(parse_operand(tokens, 0, is_call))
        return body.append(Instruction(word, tuple(operands), guard, scope, line, self._location))

    def _label(self, name: str, scope: Scope, body: list[Instruction | Label]) -> None:
        tokens = self._tokens
        if name in scope.labels:
            raise tokens.error(f"the label `{name}` is defined twice")
        label = scope.labels[name] = Label()
        if tokens.accept(".branchtargets"):
            names = [parse_name(tokens)]
            while tokens.accept(","):
                names.append(parse_name(tokens))
            tokens.expect(";")
            label.targets = tuple(names)
        elif tokens.next in (".callprototype", ".calltargets"):
            self._skip_past(";")
        else:
            body.append(label)
