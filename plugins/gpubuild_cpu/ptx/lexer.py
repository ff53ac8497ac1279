"""PTX's tokens, and a cursor over them."""

from __future__ import annotations

import re

from gpubuild_cpu.ptx.syntax import PtxError

MAX_BYTES = 64 << 20
MARKER = "// gpubuild."
"""Starts a comment that is an instruction to the device."""

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//(?! gpubuild\.).*|/\*(?s:.*?)(?:\*/|\Z)")
_TOKEN = re.compile(
    r"[%$_a-zA-Z][\w$.]*+(?:::[\w$.]++)*+"
    r"|\.[a-zA-Z_]\w*+(?:::\w++)*+"
    r"|(?:\d++\.\d*+|\.\d++|\d++(?=[eE][-+]?\d))(?:[eE][-+]?\d++)?"
    rf"|\d\w*+|{_STRING}|<<|>>|\S",
    re.ASCII,
)


def _blank(comment: re.Match[str]) -> str:
    return comment[1] or " " + "\n" * comment[0].count("\n")


class Tokens:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_BYTES:
            raise PtxError(
                f"the PTX is larger than the cpu device's limit of {MAX_BYTES >> 20} MiB"
            )
        self._tokens: list[str] = []
        self._lines: list[int] = []
        for number, line in enumerate(_COMMENT.sub(_blank, text).split("\n"), 1):
            found = _TOKEN.findall(line.replace(MARKER, MARKER[3:], 1))
            self._tokens += found
            self._lines += [number] * len(found)
        self._tokens.append("")
        self._lines.append(self._lines[-1] if self._lines else 1)
        self._at = 0
        self.next = self._tokens[0]
        """The token that `take` gives; empty at the end."""

    @property
    def line(self) -> int:
        return self._lines[self._at]

    def take(self) -> str:
        if not (token := self.next):
            raise self.error("the PTX ends too early")
        self._at += 1
        self.next = self._tokens[self._at]
        return token

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def rest_of_line(self) -> list[str]:
        """For the directives that end with their line, and not with a semicolon."""
        line, found = self._lines[self._at - 1], []
        while self.next and self.line == line:
            found.append(self.take())
        return found

    def error(self, message: str) -> PtxError:
        return PtxError(message, self.line)

    def unexpected(self, wanted: str) -> PtxError:
        found = f"`{self.next[:40]}`" if self.next else "its end"
        return self.error(f"the PTX has {found} where {wanted} belongs")
