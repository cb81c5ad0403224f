"""Files that a skill sends to its system."""

import base64
import random
from functools import partial

from bench.timing import median_ms


def uploads(store, kilobytes):
    """KB in the file"""
    agent, system, content = store.agent, store.system, b"%PDF-" + random.Random(0).randbytes(kilobytes * 1000)
    encoded, arrived = base64.b64encode(content).decode(), {"whole": True}
    system.on("/download", content)
    system.on("/upload", lambda request: {"whole": content in request.body})

    def uploading(encoding, place, **fields):
        executor = system.executor("/upload", "POST", encoding=encoding, place={"file": place}, **fields)
        return store.skill(executor, parameters={"file": {"type": "string"}}, kind="query")

    as_body = uploading("text", {"location": "whole_body"}, content_type="application/pdf")
    as_part = uploading("multipart", {"location": "body", "style": "file", "content_type": "application/pdf"})
    [kept] = agent.call(store.skill(system.executor("/download")), user="ann")["files"]

    def over_rest(skill, file):
        assert agent.call(skill, {"file": file}, user="ann")["result"] == arrived

    def over_mcp(skill, file):
        assert store.mcp("tools/call", name=skill, arguments={"file": file})["structuredContent"] == arrived

    for what, skill, file in [
        ("base64 as the body", as_body, encoded),
        ("base64 as a multipart part", as_part, encoded),
        ("an earlier call's file by its id", as_part, kept["id"]),
    ]:
        yield f"Uploading {what}, REST", median_ms(partial(over_rest, skill, file), 5, warm_up=1)
        yield f"Uploading {what}, MCP", median_ms(partial(over_mcp, skill, file), 5, warm_up=1)
    system.requests.clear()
