"""Workbooks as people lay them out."""

from skills_app.files.workbooks.sheets import sheets_of
from tests.harness.imports.workbooks import xlsx


def test_a_merged_cell_holds_for_each_of_its_rows():
    cells = {"A1:B1": "Cases", "A2": "Refund me", "B2:B4": "refund", "A3": "Money back", "A5": "Hello"}
    assert sheets_of(xlsx(Cases=cells))["Cases"] == [
        (1, ["Cases", ""]),
        (2, ["Refund me", "refund"]),
        (3, ["Money back", "refund"]),
        (5, ["Hello", ""]),
    ]
