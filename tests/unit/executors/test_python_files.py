"""Bytes that a Python skill returns become files."""

import asyncio

from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import parse_definition
from skills_app.executors.base import Job
from skills_app.executors.python.executor import PythonPool
from tests.harness.media import PNG

CODE = f"""
def run(params):
    return {{"chart": {PNG!r}, "sheets": [{{"filename": "../五月.csv", "content": b"a,b"}}], "rows": 2}}
"""


def test_bytes_anywhere_in_a_result_become_named_files():
    async def load(bundle):
        return {"executor.py": CODE.encode()}

    async def run():
        pool, definition = PythonPool(load), parse_definition({"name": "s", "description": "d"})
        try:
            return await pool.run(Job("call", definition, {}, Caller("agent"), {}, "bundle"), {})
        finally:
            await pool.close()

    output = asyncio.run(run())
    chart, sheet = output.files
    assert (chart.kind, chart.type, chart.name, chart.content) == ("image", "image/png", "image.png", PNG)
    assert (sheet.kind, sheet.type, sheet.name, sheet.content) == ("binary", "text/csv", "五月.csv", b"a,b")
    sheets = [{"filename": "../五月.csv", "content": sheet.described()}]
    assert output.value == {"chart": chart.described(), "sheets": sheets, "rows": 2}
