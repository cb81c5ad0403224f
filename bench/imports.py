"""How long imports and exports take, through the management API of a real server. Each starts from an empty store."""

import argparse
import json
import time

from tests.harness.clients import expect
from tests.harness.server import Server


def schema(number):
    return {
        "type": "object",
        "properties": {
            "record_id": {"type": "string", "description": f"The id of a record of kind {number}.", "pattern": "^R"},
            "state": {"type": "string", "enum": ["open", "closed", f"held_{number}"]},
            "since": {"type": "string", "format": "date"},
            "limit": {"type": "integer", "minimum": 1, "maximum": 100},
            "fields": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["record_id"],
    }


def tool_json(count, wording="Finds"):
    functions = (
        {"name": f"find_{n}", "description": f"{wording} records of kind {n} by id and state.", "parameters": schema(n)}
        for n in range(count)
    )
    return json.dumps([{"type": "function", "function": function} for function in functions]).encode()


def openapi(count):
    def operation(n):
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/Query{n}"}}}
        tenant = {"name": "tenant", "in": "path", "required": True, "schema": {"type": "string"}}
        return {"operationId": f"search_{n}", "parameters": [tenant], "requestBody": {"content": content}}

    paths = {f"/{{tenant}}/kind{n}": {"post": operation(n)} for n in range(count)}
    schemas = {f"Query{n}": schema(n) for n in range(count)}
    return json.dumps({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}}).encode()


def timed_import(server, outcome, count, name, content, **fields):
    api = server.api
    start = time.perf_counter()
    answer = api.post("/imports", files={"file": (name, content)}, data=fields, timeout=600)
    seconds = time.perf_counter() - start
    assert len(expect(answer)[outcome]) == count
    return seconds


def measure(count):
    with Server() as server:
        yield "Tool JSON, new", timed_import(server, "created", count, "tools.json", tool_json(count))
        yield "The same file again", timed_import(server, "unchanged", count, "tools.json", tool_json(count))
        start = time.perf_counter()
        archive = server.api.get("/export", timeout=600).content
        yield "Export as a zip", time.perf_counter() - start
        if count <= 1000:
            changed = tool_json(count, "Looks up")
            yield "Every tool changed", timed_import(server, "updated", count, "tools.json", changed)
            yield "Publishing them", timed_import(server, "published", count, "tools.json", changed, publish=True)
    with Server() as server:
        yield "The exported zip, new", timed_import(server, "created", count, "skills.zip", archive)
    with Server() as server:
        erp = server.api.make_connection("http://127.0.0.1:9")
        yield "OpenAPI, new", timed_import(server, "created", count, "api.json", openapi(count), connection=erp)


def time_each_size(measure, description):
    """`measure` takes a number of skills, and yields each job with its seconds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    sizes = parser.parse_args().sizes
    results = [dict(measure(size)) for size in sizes]
    print("| Seconds | " + " | ".join(f"{size:,} skills" for size in sizes) + " |")
    print("|---|" + "---|" * len(sizes))
    for job in dict.fromkeys(job for result in results for job in result):
        print(f"| {job} | " + " | ".join(f"{result[job]:.2f}" if job in result else "" for result in results) + " |")


if __name__ == "__main__":
    time_each_size(measure, __doc__)
