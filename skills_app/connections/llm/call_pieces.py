"""Joins the pieces of streamed tool calls.

By the specification, `index` says which call a piece belongs to. Real servers also leave it out, keep it at 0, or
raise it with every piece, and they repeat or renew ids. So the name and the arguments so far are weighed too.
"""

from dataclasses import dataclass, field
from typing import Any

from skills_app.connections.llm.completion import Message, arguments_text
from skills_app.core.values import jsontext

MAX_CALLS = 1000


@dataclass
class _Call:
    index: Any
    id: str
    name: str
    arguments: str
    extra: Message = field(default_factory=dict)
    """Whatever else the provider put on the call, such as Gemini's signature."""
    function_extra: Message = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and isinstance(jsontext.json_or_text(self.arguments), dict)

    @property
    def opens_arguments(self) -> bool:
        return self.arguments.lstrip().startswith("{")

    def extend(self, piece: "_Call") -> None:
        self.id = self.id or piece.id
        self.name += piece.name if piece.name != self.name else ""
        # Some servers begin with `{}`, or end by sending all the arguments once more.
        is_replaced = piece.opens_arguments and self.is_whole
        self.arguments = piece.arguments if is_replaced else self.arguments + piece.arguments
        self.extra |= piece.extra
        self.function_extra |= piece.function_extra

    def is_followed_by(self, piece: "_Call") -> bool:
        """Whether the piece begins another call, although its index or id points to this one."""
        if not self.name:
            return False
        has_new_id = bool(piece.id and self.id and piece.id != self.id)
        if piece.name and piece.name != self.name:
            return has_new_id or bool(self.arguments)  # Otherwise it is the rest of the name.
        if piece.name and has_new_id:
            return piece.opens_arguments or not piece.arguments or self.is_whole
        if not (piece.opens_arguments and self.is_whole):
            return False
        return jsontext.json_or_text(self.arguments) not in ({}, jsontext.json_or_text(piece.arguments))


class CallPieces:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def add(self, given: Message) -> None:
        function = given.get("function") or {}
        piece = _Call(
            given.get("index"),
            str(given.get("id") or ""),
            str(function.get("name") or ""),
            arguments_text(function),
            {name: value for name, value in given.items() if value and name not in ("index", "id", "function")},
            {name: value for name, value in function.items() if value and name not in ("name", "arguments")},
        )
        call = self._meant_by(piece)
        if call is None:
            self._calls.append(piece)
        elif call.is_followed_by(piece):
            piece.name = piece.name or call.name
            self._calls.append(piece)
        else:
            call.extend(piece)
        if len(self._calls) > MAX_CALLS:
            raise ValueError(f"it has more than {MAX_CALLS:,} tool calls")

    def _meant_by(self, piece: _Call) -> _Call | None:
        latest_first = self._calls[::-1]
        at_index = [call for call in latest_first if piece.index in (None, call.index)]
        with_id = [call for call in at_index if piece.id and call.id == piece.id]
        return next(iter(with_id or at_index), None)

    def joined(self) -> list[Message]:
        calls: list[_Call] = []
        for call in self._calls:
            # A piece with no name continues the call before it, or only carries that call's signature.
            if not call.name and calls and not (call.arguments and calls[-1].is_whole):
                next((each for each in calls if call.id and each.id == call.id), calls[-1]).extend(call)
            elif calls and not calls[-1].name and not calls[-1].arguments:
                call.extra = calls.pop().extra | call.extra
                calls.append(call)
            else:
                calls.append(call)
        return [
            call.extra
            | {"id": call.id, "function": call.function_extra | {"name": call.name, "arguments": call.arguments}}
            for call in calls
            if call.name or call.arguments
        ]
