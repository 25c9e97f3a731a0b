"""Reads one value written in JSON, as a Python literal, or in a mix of the two. Nothing is run."""

import ast
import codecs
import re
import threading
import warnings
from typing import Any

from codeio.core import codec

# Stands for a literal that JSON has no place for, such as a set. It matches nothing.
NOT_PLAIN = object()

_SPACE = re.compile(r"\s*+")
_TOKEN = re.compile(
    r"""
      (?P<mark> [\[\](){},:] )
    | (?P<string> [rRuUbB]? (?:
          "{3} (?: [^"\\]++ | \\. | "(?!"") )*+ "{3} | '{3} (?: [^'\\]++ | \\. | '(?!'') )*+ '{3}
        | " (?: [^"\\\n]++ | \\. )*+ " | ' (?: [^'\\\n]++ | \\. )*+ ' ) )
    | (?P<word> (?: true|false|null|True|False|None|NaN|nan|[-+]?(?:Infinity|inf) ) \b )
    | (?P<number> [-+]? \.? [0-9] (?: [eE][-+] | [0-9A-Za-z_.] )*+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_DIGITS = re.compile(r"-?[1-9][0-9]*")
_ESCAPE = re.compile(
    r"""\\(?:[\n\\'"abfnrtv/]|[0-3]?[0-7]{1,2}|x\w\w|u\w{4}|U\w{8}|N\{[\w -]{1,99}\})""", re.ASCII
)
_PARSING = threading.Lock()  # Neither `ast` nor `warnings` is safe in several threads at once.


def parse(text: str) -> ast.Module | None:
    """Parse Python without warnings, or give None."""
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class LiteralParser:
    """One attempt, from where a literal opens. Afterwards `at` is where the search should go on."""

    def __init__(self, text: str, start: int) -> None:
        self.at = start
        self.had_key = False  # Whether it began as an object does, with a quoted key and a colon.
        self._text = text
        self._kind = self._token = ""
        self._end = self._last_end = start
        self._last_string: int | None = None

    def read(self) -> dict[Any, Any] | None:
        """Give the object, or None if the text is no literal."""
        try:
            self._advance()
            self._advance()
            result = self._braced(0)
        except ValueError:
            # A quote that was left open swallows the start of whatever follows it.
            self.at = self.at if self._last_string is None else self._last_string
            return None
        self.at = self._end
        return result if isinstance(result, dict) else {}

    def read_value(self) -> Any:
        """Give any literal, or raise ValueError."""
        self._advance()
        value = self._value(1)
        self.at = self._last_end
        return value

    def _advance(self) -> None:
        self._last_end = self._end
        space = _SPACE.match(self._text, self._end)
        assert space
        self._last_string = self.at if self._kind == "string" else None
        self.at = space.end()
        if found := _TOKEN.match(self._text, self.at):
            self._kind, self._token, self._end = found.lastgroup or "", found[0], found.end()
        else:
            self._kind = self._token = ""

    def _expect(self, mark: str) -> None:
        if self._token != mark:
            raise ValueError
        self._advance()

    def _value(self, depth: int) -> Any:
        kind, token = self._kind, self._token
        if depth > codec.MAX_DEPTH or not kind or token in "]}),:":
            raise ValueError
        self._advance()
        if kind == "string":
            return _string(token)
        if kind == "word":
            return _WORDS[token] if token in _WORDS else float(token)
        if kind == "number":
            return _number(token)
        if token in "[(":
            return self._sequence("]" if token == "[" else ")", depth)
        value = self._braced(depth)
        self._expect("}")
        return value

    def _sequence(self, closer: str, depth: int) -> Any:
        items, commas = [], 0
        while self._token != closer:
            items.append(self._value(depth + 1))
            if self._token != closer:
                self._expect(",")
                commas += 1
        self._advance()
        return items[0] if closer == ")" and items and not commas else items

    def _braced(self, depth: int) -> Any:
        """A dictionary or a set, up to its closing brace."""
        result: dict[Any, Any] = {}
        is_set = False
        while self._token != "}":
            if not depth and self._token in "{[(":  # Mere brackets, perhaps around the answer.
                raise ValueError
            key = self._value(depth + 1)
            if depth and not result and self._token != ":":
                is_set = True
            elif is_set:
                raise ValueError
            else:
                self.had_key |= isinstance(key, str) and self._token == ":"
                self._expect(":")
                plain = key is not NOT_PLAIN and not isinstance(key, list | dict)
                result[codec.key_text(key) if plain else NOT_PLAIN] = self._value(depth + 1)
            if self._token != "}":
                self._expect(",")
        return NOT_PLAIN if is_set else result


def _number(token: str) -> Any:
    if _DIGITS.fullmatch(token):
        return codec.integer(token)
    if token[-1] in "jJ":
        complex(token)
        return NOT_PLAIN
    is_float = "x" not in token.lower() and any(mark in token for mark in ".eE")
    return float(token) if is_float else int(token, 0)


def _string(token: str) -> Any:
    prefix = token[0].lower() if token[0].isalpha() else ""
    if prefix == "b":
        return NOT_PLAIN
    quoted = token[len(prefix) :]
    body = quoted[3:-3] if quoted[:3] in ('"""', "'''") else quoted[1:-1]
    if prefix == "r" or "\\" not in body:
        return body

    def unescape(found: re.Match[str]) -> str:
        if found[0] == "\\/":  # The one escape on which the two languages differ.
            return "/" if quoted[0] == '"' else found[0]
        return codecs.decode(found[0], "unicode_escape")

    # As in JSON, two escapes can be the halves of one character.
    halves = _ESCAPE.sub(unescape, body).encode("utf-16-le", "surrogatepass")
    return halves.decode("utf-16-le", "surrogatepass")
