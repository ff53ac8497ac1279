"""The parser of operands, initializers and constant expressions."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from gpubuild_cpu.ptx.lexer import Tokens
from gpubuild_cpu.ptx.syntax import MASK, Address, Group, Name, Number, Operand

MAX_NESTING = 64

_NAME_STARTS = frozenset("%$_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
_CLOSING = {"{": "}", "(": ")"}
_BITS = re.compile(r"0(?:[fF]([\da-fA-F]{8})|[dD]([\da-fA-F]{16}))")
_WHOLE = re.compile(r"(0[xX][\da-fA-F]{1,32}|0[bB][01]{1,64}|[1-9]\d{0,31})U?|(0[0-7]{0,32})U?")
_REAL = re.compile(r"(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?")
_OPERATORS: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << b % 64),
    ">>": (4, lambda a, b: a >> b % 64),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, lambda a, b: abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)),
}


def is_name(token: str) -> bool:
    return token[:1] in _NAME_STARTS and token != "WARP_SZ"


def parse_name(tokens: Tokens) -> str:
    if not is_name(tokens.next):
        raise tokens.unexpected("a name")
    return tokens.take()


def parse_operand(tokens: Tokens, depth: int = 0, has_groups: bool = False) -> Operand:
    """Only where it `has_groups` does a parenthesis start a list."""
    _check_depth(tokens, depth)
    token = tokens.next
    if is_name(token):
        tokens.take()
        if token == "generic" and tokens.accept("("):
            token = parse_name(tokens)
            tokens.expect(")")
        if tokens.accept("|"):
            return Group("|", (Name(token), Name(parse_name(tokens))))
        return Name(token, parse_integer(tokens) if tokens.next in ("+", "-") else 0)
    if token == "[":
        tokens.take()
        base = parse_operand(tokens, depth + 1)
        rest = parse_operand(tokens, depth + 1) if tokens.accept(",") else Group("{", ())
        if not isinstance(base, Name | Number) or not isinstance(rest, Group):
            raise tokens.error("this is no address that the cpu device knows")
        tokens.expect("]")
        return Address(base, rest.items)
    if token == "{" or (token == "(" and has_groups):
        return _group(tokens, depth, parse_operand)
    if tokens.accept("!"):
        if is_name(tokens.next):
            return Name(tokens.take(), is_negated=True)
        return Number(int(not parse_integer(tokens)))
    return _expression(tokens, depth, 0)


def parse_initializer(tokens: Tokens, depth: int = 0) -> Operand:
    _check_depth(tokens, depth)
    if tokens.next == "{":
        return _group(tokens, depth, parse_initializer)
    value = parse_operand(tokens, depth)
    if isinstance(value, Number) and tokens.accept("("):
        value = Group(MASK, (value, parse_operand(tokens, depth + 1)))
        tokens.expect(")")
    return value


def _group(tokens: Tokens, depth: int, parse_item: Callable[[Tokens, int], Operand]) -> Group:
    opening = tokens.take()
    items: list[Operand] = []
    while not tokens.accept(_CLOSING[opening]):
        if items:
            tokens.expect(",")
        items.append(parse_item(tokens, depth + 1))
    return Group(opening, tuple(items))


def parse_integer(tokens: Tokens) -> int:
    return _integer(tokens, _expression(tokens, 0, 0))


def parse_size(tokens: Tokens) -> int:
    """A number by itself, as in `%r<9>`."""
    if (size := _integer(tokens, _literal(tokens))) >> 32:
        raise tokens.error(f"{size} is too large")
    return size


def _check_depth(tokens: Tokens, depth: int) -> None:
    if depth > MAX_NESTING:
        raise tokens.error(f"the PTX is nested deeper than the limit of {MAX_NESTING}")


def _integer(tokens: Tokens, number: Number) -> int:
    if number.bits or not isinstance(number.value, int):
        raise tokens.error("the PTX has a float where an integer belongs")
    return number.value


def _expression(tokens: Tokens, depth: int, above: int) -> Number:
    left = _unary(tokens, depth)
    while (known := _OPERATORS.get(tokens.next)) and known[0] > above:
        symbol = tokens.take()
        a, b = _integer(tokens, left), _integer(tokens, _expression(tokens, depth + 1, known[0]))
        if symbol == "/" and b == 0:
            raise tokens.error("the PTX divides a constant by zero")
        left = Number((known[1](a, b) + 2**63) % 2**64 - 2**63)
    return left


def _unary(tokens: Tokens, depth: int) -> Number:
    _check_depth(tokens, depth)
    if tokens.next not in ("(", "+", "-", "~"):
        return _literal(tokens)
    if (symbol := tokens.take()) == "(":
        inner = _expression(tokens, depth + 1, 0)
        tokens.expect(")")
        return inner
    value, bits = inner = _unary(tokens, depth + 1)
    if symbol == "-":
        return Number(int(value) ^ 1 << bits - 1, bits) if bits else Number(-value)
    return inner if symbol == "+" else Number(~_integer(tokens, inner))


def _literal(tokens: Tokens) -> Number:
    token = tokens.next
    if found := _WHOLE.fullmatch(token):
        number = Number(int(found[1], 0) if found[1] else int(found[2], 8))
    elif found := _BITS.fullmatch(token):
        number = Number(int(found[1] or found[2], 16), 32 if found[1] else 64)
    elif token == "WARP_SZ":
        number = Number(32)
    elif not token.isdigit() and _REAL.fullmatch(token):
        number = Number(float(token))
    else:
        raise tokens.unexpected("an operand")
    tokens.take()
    return number
