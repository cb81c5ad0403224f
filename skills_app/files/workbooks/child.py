"""The program that `sheets.py` runs: a workbook on standard input, and its sheets as JSON on standard output."""

import contextlib
import io
import json
import resource
import sys
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

MAX_MEMORY_BYTES = 512 * 1024 * 1024


def _text(cell: object) -> str:
    """A workbook stores every number as a float, but shows 1001 and not 1001.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _rows(sheet: CalamineSheet) -> list[tuple[int, list[str]]]:
    """The rows that are not blank. A cell that is merged across several rows is copied into each of them."""
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    filled = [(number, row) for number, row in enumerate(rows, 1) if "".join(row).strip()]
    with contextlib.suppress(MergedCellsNotSupported):  # In an ods file.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]
    return filled


def _sheets(content: bytes) -> dict[str, Any]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {}
    for sheet in workbook.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            sheets[sheet.name] = _rows(workbook.get_sheet_by_name(sheet.name))
    return sheets


if __name__ == "__main__":
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        json.dump({"sheets": _sheets(sys.stdin.buffer.read())}, sys.stdout)
    except CalamineError as error:
        json.dump({"fault": str(error)}, sys.stdout)
