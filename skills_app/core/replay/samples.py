"""Rebuilds a call from the log for a replay. The log lacks masked values, and has only the names in `context`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from skills_app.core.calls.precheck import Precheck, Prechecker, bound_value
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import Definition, PythonExecutor
from skills_app.core.masking.echoes import MASK
from skills_app.core.values import jsontext, paths

WHOLE_CONTEXT = "$"
"""Stands for every key of the context, when it is not known which keys were sent."""
_CONTEXT = "context."


@dataclass(frozen=True)
class Sample:
    caller: Caller
    """The caller, whose context holds only the values that are known."""
    arguments: str
    """The arguments as the model sent them, but masked."""
    unknown_context: list[str] = field(default_factory=list)
    """The paths in the context for which a value was sent, but was not logged."""
    is_test_case: bool = False

    @property
    def is_masked(self) -> bool:
        return MASK in self.arguments

    def lacks_context_for(self, definition: Definition) -> bool:
        """Whether running this definition would take a context value that was sent, but is not known."""
        if isinstance(definition.executor, PythonExecutor):  # Its code may read any of them.
            return bool(self.unknown_context)
        conditions = [rule.check for rule in definition.rules] + [step.when for step in definition.steps]
        is_read = any(self._reads_unknown_context(source or "") for source in [*conditions, definition.risk])
        return is_read or any(map(self._is_unknown, definition.bind.values()))

    def precheck(self, definition: Definition) -> Precheck:
        """Run the precheck, but skip the checks that need an unknown value.

        If it refuses, the real call would be too.
        """
        sent = jsontext.json_or_text(self.arguments)
        if not isinstance(sent, dict):
            return Precheck() if self.is_masked else Prechecker(definition).check(self.arguments, self.caller)
        unbound = [name for name, source in definition.bind.items() if self._is_unknown(source)]
        unknown = unbound + [name for name, value in sent.items() if MASK in jsontext.dumps(value)]
        declared = definition.parameters.get("properties", {})
        anything: dict[str, Any] = {name: {} for name in unknown if name in declared or name in unbound}
        relaxed = {
            "parameters": definition.parameters | {"properties": declared | anything},
            "bind": {name: source for name, source in definition.bind.items() if name not in unbound},
            "rules": [
                rule
                for rule in definition.rules
                if not self._reads_unknown_context(rule.check) and not _mentions(rule.check, unknown)
            ],
        }
        checker = Prechecker(definition.model_copy(update=relaxed))
        return checker.check(sent | dict.fromkeys(unbound, MASK), self.caller)

    def _is_unknown(self, source: str) -> bool:
        path = source.removeprefix(_CONTEXT)
        # Where a value is known, only an unknown key inside it can make it incomplete.
        touches = _overlap if bound_value(source, self.caller) is None else _within
        return source != path and any(touches(key, path) for key in self.unknown_context)

    def _reads_unknown_context(self, condition: str) -> bool:
        names = [key.partition(".")[0] for key in self.unknown_context]
        return _mentions(condition, ["context"]) and (WHOLE_CONTEXT in names or _mentions(condition, names))


def from_log(caller: Caller, sent: str, context_keys: list[str], bind: Mapping[str, str], final: Any) -> Sample:
    """Rebuild a logged call. A context value that was bound to an argument is recovered from the logged arguments.

    `bind` comes from the version that took the call, and `final` is the logged arguments after its precheck.
    """
    context: dict[str, Any] = {}
    known = []
    for name, source in bind.items():
        path = source.removeprefix(_CONTEXT)
        was_sent = source != path and any(_overlap(key, path) for key in context_keys)
        if was_sent and isinstance(final, dict) and name in final and MASK not in jsontext.dumps(final[name]):
            *parents, last = paths.split(path)
            holder = context
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[last] = final[name]
            known.append(path)
    unknown = [key for key in context_keys if not any(_within(key, path) for path in known)]
    return Sample(structs.replace(caller, context=context), sent, unknown)


def _within(path: str, outer: str) -> bool:
    start = paths.split(outer)
    return paths.split(path)[: len(start)] == start


def _overlap(one: str, other: str) -> bool:
    return _within(one, other) or _within(other, one)


def _mentions(condition: str, names: Iterable[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition) for name in names)
