"""Runs an expression. Its tree is compiled once into nested Python functions, so that each later run is quick."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from skills_app.core import budget
from skills_app.core.caches import cached_up_to
from skills_app.core.cel import functions
from skills_app.core.cel.syntax import Malformed, Node, parse
from skills_app.core.cel.values import (
    ANY_TYPE,
    TYPE_NAMES,
    EvaluationError,
    Type,
    does_not_take,
    from_json,
    not_a_condition,
)
from skills_app.core.schema import patterns
from skills_app.core.schema.shapes import Shape
from skills_app.core.text import Text

MAX_STEPS = 1_000_000
_CHARS_PER_STEP = 100
# Steps are charged to the request's budget this many at a time.
_STEPS_PER_CHARGE = 200

Path = tuple[str, ...]


class _OutOfSteps(Exception):
    """Stops the whole evaluation. It is not an EvaluationError, because ``||`` and ``exists()`` carry on after one."""


class _Run:
    """One evaluation: its variables, and the work that it may still do."""

    def __init__(self, variables: Mapping[str, Any], shapes: Mapping[str, Shape]) -> None:
        self._variables, self._shapes = variables, shapes
        self._read: dict[Path, Any] = {}
        self._steps, self._uncharged = MAX_STEPS, 0
        self.items: dict[str, Any] = {}
        """The item that each running loop has reached, under the name of the loop's variable."""

    def spend(self, steps: int) -> None:
        self._uncharged += steps
        if self._uncharged >= _STEPS_PER_CHARGE:
            self.charge()

    def charge(self) -> None:
        steps, self._uncharged = self._uncharged, 0
        self._steps -= steps
        budget.spend(steps)
        if self._steps < 0:
            raise _OutOfSteps

    def json_at(self, path: Path) -> Any:
        if path[0] not in self._variables and (name := ".".join(path)) in ANY_TYPE:
            return Type(name)
        value: Any = self._variables
        for depth, step in enumerate(path):
            value = _field(value, step, path[:depth])
        return value

    def read(self, path: Path) -> Any:
        """Only the value at the path is converted to CEL's types, so ``body.code`` is quick even in a large body."""
        if path not in self._read:
            value, shape = self.json_at(path), self._shapes.get(path[0])
            for step in path[1:]:
                shape = shape and shape.child(step)
            if isinstance(value, dict | list):
                budget.spend(budget.work_for(value))
            self._read[path] = value if isinstance(value, Type) else from_json(value, shape)
        return self._read[path]


Code = Callable[[_Run], Any]


class Expression:
    """A compiled condition. Only ``test`` raises a syntax error, so that a stored version with one still loads."""

    def __init__(self, source: str) -> None:
        try:
            self._code = _compile(parse(source), frozenset())
        except Malformed as error:
            self._code = partial(_fail, error.message)

    def test(self, variables: Mapping[str, Any], shapes: Mapping[str, Shape] | None = None) -> bool:
        """``variables`` are JSON values, and ``shapes`` has the schemas of those that have one."""
        patterns.renew_budget()
        run = _Run(variables, shapes or {})
        try:
            try:
                answer = self._code(run)
            finally:
                run.charge()
        except _OutOfSteps:
            raise EvaluationError(Text("it needs more than {limit} steps", limit=f"{MAX_STEPS:,}")) from None
        if not isinstance(answer, bool):
            raise EvaluationError(not_a_condition())
        return answer


@cached_up_to(400_000)
def compile_expression(source: str) -> Expression:
    return Expression(source)


def _fail(message: Text, run: _Run) -> None:
    raise EvaluationError(message)


def _compile(node: Node, loops: frozenset[str]) -> Code:
    """``loops`` are the variables of the loops around this node."""
    value = node.value
    if (path := node.path()) and path[0] not in loops:
        return lambda run: run.read(path)
    if node.form == "has" and (path := node.parts[0].path()) and path[0] not in loops:
        return lambda run: value in _expect(dict, run.json_at(path), "has")
    if node.form == "loop":
        return _loop(node, loops)
    parts = [_compile(part, loops) for part in node.parts]
    forms: dict[str, Code] = {
        "literal": lambda run: value,
        "name": lambda run: run.items[value],
        "field": lambda run: _field(parts[0](run), value, ()),
        "has": lambda run: value in _expect(dict, parts[0](run), "has"),
        "index": lambda run: _index(parts[0](run), parts[1](run)),
        "list": lambda run: [part(run) for part in parts],
        "map": lambda run: _map([part(run) for part in parts]),
        "==": lambda run: _equal(run, parts[0](run), parts[1](run)),
        "in": lambda run: _is_in(run, parts[0](run), parts[1](run)),
        "&&": lambda run: _until(False, parts, run, "&&"),
        "||": lambda run: _until(True, parts, run, "||"),
        "?:": lambda run: parts[1 if _expect(bool, parts[0](run), "?:") else 2](run),
        "call": lambda run: _call(run, value, [part(run) for part in parts]),
    }
    return forms[node.form]


def _loop(node: Node, loops: frozenset[str]) -> Code:
    macro, variable = node.value
    collection = _compile(node.parts[0], loops)
    bodies = [_compile(part, loops | {variable}) for part in node.parts[1:]]
    steps = sum(len(level) for body in node.parts[1:] for level in body.levels())

    def each_item(run: _Run) -> Iterable[Any]:
        items = collection(run)
        if not isinstance(items, list | dict):
            raise _mismatch(f".{macro}", items)
        for item in items:
            run.spend(steps)
            run.items[variable] = item
            yield item

    def outcome(run: _Run) -> Any:
        if macro in ("all", "exists"):
            return _until(macro == "exists", (bodies[0] for _ in each_item(run)), run, macro)
        keeps_all = macro == "map" and len(bodies) == 1
        kept = (item for item in each_item(run) if keeps_all or _expect(bool, bodies[0](run), macro))
        if macro == "exists_one":
            return len(list(kept)) == 1
        return [bodies[-1](run) for _ in kept] if macro == "map" else list(kept)

    def code(run: _Run) -> Any:
        outer = run.items.get(variable)  # An outer loop may use the same name.
        try:
            return outcome(run)
        finally:
            run.items[variable] = outer

    return code


def _until(decisive: bool, conditions: Iterable[Code], run: _Run, name: str) -> bool:
    """Runs the conditions until one gives ``decisive``, which is true for ``||`` and false for ``&&``.

    As CEL requires, an error is raised only if no condition decides the result: ``error || true`` is true.
    """
    first_error = None
    for condition in conditions:
        try:
            if _expect(bool, condition(run), name) is decisive:
                return decisive
        except EvaluationError as error:
            first_error = first_error or error
    if first_error:
        raise first_error
    return not decisive


def _call(run: _Run, name: str, arguments: list[Any]) -> Any:
    if name not in ("size", ".size"):
        for argument in arguments:
            if isinstance(argument, (str, bytes, list)):
                run.spend(len(argument) // (1 if isinstance(argument, list) else _CHARS_PER_STEP))
    if name.endswith("matches") and isinstance(pattern := arguments[-1], str) and budget.is_on_loop():
        run.spend(len(pattern) * 5)  # The caller may have chosen the pattern, and compiling one is slow.
    return functions.call(name, arguments)


def _mismatch(name: str, *values: Any) -> EvaluationError:
    return EvaluationError(does_not_take(name, [TYPE_NAMES[type(value)] for value in values]))


def _expect(kind: type, value: Any, name: str) -> Any:
    if not isinstance(value, kind):
        raise _mismatch(name, value)
    return value


def _field(holder: Any, name: str, holder_path: Path) -> Any:
    try:
        return holder[name]
    except KeyError:
        missing = ".".join((*holder_path, name))
        raise EvaluationError(Text("{field} is missing", field=missing), missing) from None
    except TypeError:
        raise _mismatch(f".{name}", holder) from None


def _index(holder: Any, key: Any) -> Any:
    if isinstance(holder, dict):
        found = _has_key(holder, key)
    elif isinstance(holder, list) and TYPE_NAMES[type(key)] in functions.NUMBERS:
        found = 0 <= key < len(holder) and key % 1 == 0
    else:
        raise _mismatch("[]", holder, key)
    if not found:
        raise EvaluationError(Text("there is no such item"))
    return holder[int(key) if isinstance(holder, list) else key]


def _map(keys_and_values: list[Any]) -> dict[Any, Any]:
    keys = keys_and_values[::2]
    if not all(isinstance(key, str | int | float) for key in keys) or len(set(keys)) < len(keys):
        raise EvaluationError(Text("a map's keys must be text, numbers or booleans, and all different"))
    return dict(zip(keys, keys_and_values[1::2], strict=True))


def _has_key(holder: dict[Any, Any], key: Any) -> bool:
    if isinstance(key, list | dict) or key not in holder:
        return False
    # In Python, True equals 1. In CEL they are different keys.
    return isinstance(key, str) or any(each == key and _both_or_neither_bool(each, key) for each in holder)


def _both_or_neither_bool(one: Any, other: Any) -> bool:
    return isinstance(one, bool) == isinstance(other, bool)


def _is_in(run: _Run, item: Any, holder: Any) -> bool:
    if isinstance(holder, dict):
        return _has_key(holder, item)
    if not isinstance(holder, list):
        raise _mismatch("in", item, holder)
    if isinstance(item, str):
        run.spend(len(holder) // 10)  # For text, Python's `in` gives the same answer and is far quicker.
        return item in holder
    run.spend(len(holder))
    return any(_equal(run, item, each) for each in holder)


def _equal(run: _Run, one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        run.spend(len(one))
        return len(one) == len(other) and all(map(partial(_equal, run), one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        run.spend(len(one))
        return len(one) == len(other) and all(_has_key(other, key) and _equal(run, one[key], other[key]) for key in one)
    return bool(one == other) and _both_or_neither_bool(one, other)
