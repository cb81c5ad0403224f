"""Test cases from CSV and JSON Lines files, as people and spreadsheets save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skills_app.core.errors import Invalid, TooLarge
from skills_app.core.text import Text
from skills_app.core.values import jsontext

MAX_BYTES = 10_000_000
MAX_CASES = 10_000
ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5", "cp1252")

_NAMES = {
    "message": "message usermessage query question input prompt utterance 消息 用户消息 问题",
    "skill": "skill expectedskill expected tool expectedtool 技能 期望技能 预期技能",
    "agent": "agent 智能体",
    "arguments": "arguments expectedarguments args 参数 期望参数 预期参数",
    "user": "user userid 用户",
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names.split()}
_NOTHING = {"", "-", "–", "—", "none", "(none)", "null", "n/a", "#n/a", "na", "nan", "无"}
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff]|(?:#|//).*)*")
# Cases that a chat model wrote arrive inside a Markdown code fence.
_FENCE = re.compile(r"\A```.*|```\Z")
_HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]


def read_cases(content: bytes, encoding: str = "utf-8") -> list[Row]:
    """Every case in the file, or a refusal that names the first line that cannot be read."""
    if len(content) > MAX_BYTES:
        raise TooLarge(Text("A file of test cases may be at most {limit} MB.", limit=MAX_BYTES // 10**6))
    text = _decode(content, encoding)
    start = _skip(text, 0)
    rows = []
    for line, record in _objects(text) if text[start : start + 1] == "{" else _table(text):
        rows.append(Row(line, _case(line, record)))
        if len(rows) > MAX_CASES:
            raise TooLarge(Text("A file may hold at most {limit} test cases.", limit=MAX_CASES))
    if not rows:
        raise Invalid.about("file", Text("The file holds no test cases."))
    return rows


def line_fault(line: int, cause: str) -> Invalid:
    return Invalid.about("file", Text("Line {line}: {cause}", line=line, cause=cause))


def _decode(content: bytes, encoding: str) -> str:
    if encoding not in ENCODINGS:
        raise Invalid.about("encoding", Text("Expected {expected}.", expected=", ".join(ENCODINGS)))
    try:
        text = content.decode(encoding)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        message = Text(
            "The file is not {encoding} text. Save it as “CSV UTF-8”, or choose its encoding.", encoding=encoding
        )
        raise Invalid.about("file", message)
    text = re.sub(r"\r+\n?", "\n", text).removeprefix("\ufeff").rstrip("\x1a\n")
    return _FENCE.sub("", text) if text.startswith("```") else text


def _field(heading: str) -> str | None:
    return _FIELDS.get(re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold()))


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_OBJECTS.match(text, position)
    return gap.end() if gap else position


def _objects(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line; also indented objects, or all of them in an array."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (following := _skip(text, end)) < len(text):
        line, start = line + text.count("\n", start, following), following
        try:
            end = decoder.raw_decode(text, start)[1]
            record = jsontext.loads(text[start:end])
        except (ValueError, RecursionError) as error:
            raise line_fault(line, Text("This is not valid JSON: {reason}", reason=str(error))) from None
        fields = {_field(key): value for key, value in record.items()} if isinstance(record, dict) else {}
        if not {"message", "skill"} <= fields.keys():
            raise line_fault(line, Text("Expected an object with “message” and “skill” (null for no skill)."))
        yield line, {field: value for field, value in fields.items() if field}


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise line_fault(line, str(error)) from None


def _table(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    # The delimiter is the one under which a row near the top reads as the header.
    for delimiter in ",;\t|，":
        records = _records(text, delimiter)
        for _, (_, headings) in zip(range(_HEADER_WITHIN_ROWS), records, strict=False):
            if {"message", "skill"} <= set(map(_field, headings)):
                return _body(records, headings)
    message = Text("No header row was found. It needs the columns “message” and “skill”.")
    raise Invalid.about("file", message)


def _body(records: Iterator[tuple[int, list[str]]], headings: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    columns = list(map(_field, headings))
    for line, cells in records:
        if list(map(_field, cells)) == columns:
            continue
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise line_fault(line, Text("There are more cells than columns. Put text that has a comma in quotes."))
        # Such a row is a note, or the rest of the file inside an unclosed quote; never "no skill".
        if len(cells) <= columns.index("skill"):
            raise line_fault(line, Text("The skill cell is missing. Write “none” if no skill should be called."))
        pairs = reversed(list(zip(columns, cells, strict=False)))
        yield line, {field: cell for field, cell in pairs if field}


def _case(line: int, record: dict[str, Any]) -> dict[str, Any]:
    case = {field: _cell(field, value) for field, value in record.items()}
    if isinstance(case.get("arguments"), str):
        try:
            case["arguments"] = jsontext.loads(case["arguments"])
        except ValueError as error:
            raise line_fault(line, Text("The arguments are not valid JSON: {reason}", reason=str(error))) from None
    return {field: value for field, value in case.items() if value is not None}


def _cell(field: str, value: Any) -> Any:
    if type(value) is int and field in ("message", "user"):
        return str(value)
    if not isinstance(value, str):
        return value
    value = unicodedata.normalize("NFC", value.replace("\xa0", " ")).strip().strip("\u200b\ufeff")
    return None if field != "message" and value.casefold() in _NOTHING else value
