"""Test cases from CSV files, JSON Lines and workbooks, as people and spreadsheets save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from skills_app.core.errors import Invalid, TooLarge
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.user_files import text_of, unfenced

MAX_BYTES = 10_000_000
MAX_CASES = 10_000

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
_HEADER_WITHIN_ROWS = 20
_NO_HEADER = Text("No header row was found. It needs the columns “message” and “skill”.")

Cells = tuple[int, list[str]]
"""A row of a table, with the number of its line."""
Records = Iterator[tuple[int, dict[str, Any]]]


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]
    sheet: str = ""


def check_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise TooLarge(Text("A file of test cases may be at most {limit} MB.", limit=MAX_BYTES // 10**6))


def read_cases(content: bytes, encoding: str = "") -> list[Row]:
    """Every case in a text file, or a refusal that names the first line that cannot be read."""
    try:
        text = unfenced(text_of(content, encoding)).rstrip("\n")
    except Invalid as refusal:
        raise refusal if refusal.fields else Invalid.about("file", refusal.message) from None
    start = _skip(text, 0)
    records = _objects(text) if text[start : start + 1] == "{" else _table(text)
    return _checked_count(Row(line, _case(line, record)) for line, record in records)


def read_sheets(sheets: Mapping[str, Iterable[Cells]]) -> list[Row]:
    """The cases of every sheet that has the header. Other sheets, such as notes, are passed over."""
    tables = {name: records for name, rows in sheets.items() if (records := _below_header(iter(rows)))}
    if not tables:
        raise Invalid.about("file", _NO_HEADER)
    return _checked_count(row for name, records in tables.items() for row in _sheet_rows(name, records))


def line_fault(line: int, cause: str, sheet: str = "") -> Invalid:
    return _in_sheet(sheet, Text("Line {line}: {cause}", line=line, cause=cause))


def _in_sheet(sheet: str, cause: str) -> Invalid:
    return Invalid.about("file", Text("{place}: {cause}", place=sheet, cause=cause) if sheet else cause)


def _sheet_rows(sheet: str, records: Records) -> Iterator[Row]:
    try:
        for line, record in records:
            yield Row(line, _case(line, record), sheet)
    except Invalid as refusal:
        raise _in_sheet(sheet, refusal.fields["file"][0]) from None


def _checked_count(found: Iterable[Row]) -> list[Row]:
    rows = list(islice(found, MAX_CASES + 1))
    if len(rows) > MAX_CASES:
        raise TooLarge(Text("A file may hold at most {limit} test cases.", limit=MAX_CASES))
    if not rows:
        raise Invalid.about("file", Text("The file holds no test cases."))
    return rows


def _field(heading: str) -> str | None:
    return _FIELDS.get(re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold()))


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_OBJECTS.match(text, position)
    return gap.end() if gap else position


def _objects(text: str) -> Records:
    """Read JSON objects. They may come one to a line, spread over several lines, or together in an array."""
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


def _records(text: str, delimiter: str) -> Iterator[Cells]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise line_fault(line, str(error)) from None


def _table(text: str) -> Records:
    # The delimiter is the one under which a row near the top reads as the header.
    for delimiter in ",;\t|，":
        if records := _below_header(_records(text, delimiter)):
            return records
    raise Invalid.about("file", _NO_HEADER)


def _below_header(rows: Iterator[Cells]) -> Records | None:
    for _, headings in islice(rows, _HEADER_WITHIN_ROWS):
        if {"message", "skill"} <= set(map(_field, headings)):
            return _body(rows, headings)
    return None


def _body(records: Iterator[Cells], headings: list[str]) -> Records:
    columns = list(map(_field, headings))
    for line, cells in records:
        if list(map(_field, cells)) == columns:
            continue
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise line_fault(line, Text("There are more cells than columns. Put text that has a comma in quotes."))
        # A row that ends before the skill column is a note, or the rest of the file inside an unclosed quote. It must
        # not be read as a case that expects no skill.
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
