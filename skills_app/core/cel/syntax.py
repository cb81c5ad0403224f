"""Reads an expression into a tree."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from skills_app.core.cel.values import INTS, UINTS, Uint
from skills_app.core.text import Text
from skills_app.core.values.decimals import LongDecimal, read_number

MAX_SOURCE_CHARS = 2000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""(?P<space>\s+|//.*)
    |(?P<text>[bB]?[rR](?P<raw>'''(?s:.*?)'''|\"\"\"(?s:.*?)\"\"\"|'[^'\n]*'|"[^"\n]*")
        |[bB]?(?P<quote>'''|\"\"\")(?s:\\.|[^\\])*?(?P=quote)
        |[bB]?(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"))
    |(?P<double>\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)
    |(?P<int>(?:0[xX][0-9a-fA-F]+|\d+)[uU]?)
    |(?P<name>[A-Za-z_]\w*)
    |(?P<sign>[<>=!]=|&&|\|\||.)""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|([0-3][0-7]{2})|(.))", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
# From the loosest binding to the tightest.
_LEVELS = (("||",), ("&&",), ("<", "<=", ">", ">=", "==", "!=", "in"), ("+", "-"), ("*", "/", "%"))
# How many expressions each looping macro takes after its variable.
_LOOP_BODIES = {"all": (1,), "exists": (1,), "exists_one": (1,), "filter": (1,), "map": (1, 2)}

Item = TypeVar("Item")


class Node(NamedTuple):
    """One part of an expression. Its `form` decides what the other two fields hold:

    | form                      | value               | parts                            |
    | literal, name             | the value, the name |                                  |
    | field, has                | the field's name    | the map                          |
    | index, in, ==, &&, ||, ?: |                     | the operands                     |
    | list, map                 |                     | the items; keys and values       |
    | loop                      | (macro, variable)   | the collection, then the bodies  |
    | call                      | "+", "size", ".size"| any receiver, then the arguments |
    """

    form: str
    value: Any = None
    parts: tuple["Node", ...] = ()

    def levels(self) -> Iterator[list["Node"]]:
        """This node, then its parts, then their parts, and so on."""
        level = [self]
        while level:
            yield level
            level = [part for node in level for part in node.parts]

    def path(self) -> tuple[str, ...]:
        """``("args", "a", "b")`` for ``args.a.b``. Empty unless the node is a name, with or without fields after it."""
        if self.form == "name":
            return (self.value,)
        start = self.parts[0].path() if self.form == "field" else ()
        return (*start, self.value) if start else ()


class Malformed(Exception):
    def __init__(self, message: Text) -> None:
        super().__init__(message)
        self.message = message


def parse(source: str) -> Node:
    if len(source) > MAX_SOURCE_CHARS:
        raise Malformed(Text("an expression may have at most {limit} characters", limit=MAX_SOURCE_CHARS))
    too_deep = Malformed(Text("an expression may be nested at most {limit} deep", limit=MAX_DEPTH))
    try:
        tree = _Parser(source).whole()
    except RecursionError:
        raise too_deep from None
    if len(list(tree.levels())) > MAX_DEPTH:
        raise too_deep
    return tree


class _Token(NamedTuple):
    kind: str
    text: str
    column: int

    def unexpected(self) -> Malformed:
        if self.kind == "end":
            return Malformed(Text("it ends too early (column {column})", column=self.column))
        return Malformed(Text("{text} cannot stand here (column {column})", text=self.text[:40], column=self.column))


class _Parser:
    def __init__(self, source: str) -> None:
        found = (_Token(str(each.lastgroup), each[0], each.start() + 1) for each in _TOKEN.finditer(source))
        tokens = [*(token for token in found if token.kind != "space"), _Token("end", "", len(source) + 1)]
        self._rest = tokens[::-1]

    def whole(self) -> Node:
        tree = self._expression()
        self._expect("")
        return tree

    def _take(self, *texts: str) -> _Token | None:
        return self._rest.pop() if self._rest[-1].text in texts else None

    def _expect(self, text: str) -> None:
        if not self._take(text):
            raise self._rest[-1].unexpected()

    def _expression(self) -> Node:
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        if_true = self._binary(0)
        self._expect(":")
        return Node("?:", None, (condition, if_true, self._expression()))

    def _binary(self, level: int) -> Node:
        if level == len(_LEVELS):
            return self._unary()
        left = self._binary(level + 1)
        while token := self._take(*_LEVELS[level]):
            left = _operation(token.text, left, self._binary(level + 1))
        return left

    def _unary(self) -> Node:
        sign = self._take("!", "-")
        if sign is None:
            return self._members(self._primary())
        # A negative integer is read as one literal, since -2**63 is an int and 2**63 is not.
        if sign.text == "-" and self._rest[-1].kind == "int":
            digits = self._rest.pop()
            return self._members(_literal(digits._replace(text=f"-{digits.text}")))
        return Node("call", sign.text, (self._unary(),))

    def _members(self, node: Node) -> Node:
        while sign := self._take(".", "["):
            if sign.text == "[":
                key = self._expression()
                self._expect("]")
                is_field = key.form == "literal" and isinstance(key.value, str)
                node = Node("field", key.value, (node,)) if is_field else Node("index", None, (node, key))
            elif (name := self._rest.pop()).kind != "name":
                raise name.unexpected()
            elif self._take("("):
                node = _method(name.text, node, self._listed(self._expression, ")"))
            else:
                node = Node("field", name.text, (node,))
        return node

    def _primary(self) -> Node:
        token = self._rest.pop()
        if token.kind in ("int", "double", "text") or token.text in _CONSTANTS:
            return _literal(token)
        if token.kind == "name" and self._take("("):
            return _function(token.text, self._listed(self._expression, ")"))
        if token.kind == "name":
            return Node("name", token.text)
        if token.text == "[":
            return Node("list", None, self._listed(self._expression, "]"))
        if token.text == "{":
            return Node("map", None, tuple(part for entry in self._listed(self._entry, "}") for part in entry))
        if token.text != "(":
            raise token.unexpected()
        inner = self._expression()
        self._expect(")")
        return inner

    def _entry(self) -> tuple[Node, Node]:
        key = self._expression()
        self._expect(":")
        return key, self._expression()

    def _listed(self, read: Callable[[], Item], closing: str) -> tuple[Item, ...]:
        items = []
        while not self._take(closing):
            items.append(read())
            if self._rest[-1].text != closing:
                self._expect(",")
        return tuple(items)


def _operation(sign: str, left: Node, right: Node) -> Node:
    if sign in ("&&", "||"):
        return Node(sign, None, (*left.parts, right) if left.form == sign else (left, right))
    if sign == "!=":
        return Node("call", "!", (Node("==", None, (left, right)),))
    return Node(sign, None, (left, right)) if sign in ("==", "in") else Node("call", sign, (left, right))


def _function(name: str, arguments: tuple[Node, ...]) -> Node:
    if name != "has":
        return Node("call", name, arguments)
    if [argument.form for argument in arguments] != ["field"]:
        raise Malformed(Text("has() takes one field, as in has(args.note)"))
    return arguments[0]._replace(form="has")


def _method(name: str, receiver: Node, arguments: tuple[Node, ...]) -> Node:
    macro = "exists_one" if name == "existsOne" else name
    if macro not in _LOOP_BODIES:
        return Node("call", f".{name}", (receiver, *arguments))
    if len(arguments) - 1 not in _LOOP_BODIES[macro] or arguments[0].form != "name":
        raise Malformed(Text("{name}() takes a name and an expression, as in {name}(item, item > 0)", name=name))
    return Node("loop", (macro, arguments[0].value), (receiver, *arguments[1:]))


def _literal(token: _Token) -> Node:
    readers: dict[str, Callable[[str], Any]] = {"int": _int, "double": _double, "text": _text}
    try:
        return Node("literal", readers.get(token.kind, _CONSTANTS.get)(token.text))
    except (ValueError, KeyError, OverflowError):
        message = Text("{text} is not a valid value (column {column})", text=token.text[:40], column=token.column)
        raise Malformed(message) from None


def _int(text: str) -> int:
    digits = text.lower().removesuffix("u")
    number, unsigned = int(digits, 16 if "x" in digits else 10), text[-1] in "uU"
    if number not in (UINTS if unsigned else INTS):
        raise OverflowError
    return Uint(number) if unsigned else number


def _double(text: str) -> float:
    if math.isinf(number := float(text)):
        raise OverflowError
    return exact if isinstance(exact := read_number(text), LongDecimal) else number


def _text(text: str) -> str | bytes:
    quoted = text.lstrip("bBrR")
    prefix = text.removesuffix(quoted).lower()
    quotes = 3 if quoted[:3] in ("'''", '"""') else 1
    body = quoted[quotes:-quotes]
    if "b" in prefix:
        # Hold each byte as one character, so that escapes can be replaced in the same way as in text.
        body = body.encode().decode("latin-1")
    if "r" not in prefix:
        body = _ESCAPE.sub(_unescaped, body)
    return body.encode("latin-1") if "b" in prefix else body


def _unescaped(escape: re.Match[str]) -> str:
    hexadecimal, octal, letter = escape.groups()
    return _ESCAPED[letter] if letter else chr(int(octal, 8) if octal else int(hexadecimal[1:], 16))
