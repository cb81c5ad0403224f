import asyncio

from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import parse_definition
from skills_app.executors.base import Job
from skills_app.executors.python import executor

CODE = b"""
kept = []

def run(params):
    kept.append(b"x" * params["bytes"])
    return len(kept)
"""


def test_a_process_is_replaced_once_it_has_grown_too_much_since_its_first_call(monkeypatch):
    monkeypatch.setattr(executor, "MAX_GROWTH_BYTES", 10**7)
    monkeypatch.setattr(executor, "_MEASURE_EVERY_S", 0)
    definition = parse_definition({"name": "leak", "description": "Leaks.", "timeout_s": 60})

    async def files(bundle):
        return {"executor.py": CODE}

    async def calls_served(sizes):
        pool = executor.PythonPool(files)
        jobs = [Job("id", definition, {"bytes": size}, Caller("shop"), {}, "bundle") for size in sizes]
        try:
            return [(await pool.run(job, {})).value for job in jobs]
        finally:
            await pool.close()

    assert asyncio.run(calls_served([3 * 10**7, 10, 2 * 10**7, 10])) == [1, 2, 3, 1]
