"""Skills that an OpenAPI document describes send files as bytes."""

import json
from email import message_from_bytes

import pytest

from skills_app.files.found import Target
from skills_app.files.reader import read_tree
from skills_app.files.trees import Tree
from tests.harness.media import PNG, in_base64

BINARY = {"type": "string", "format": "binary"}


@pytest.fixture
def uploading(make_skill, downstream):
    def make(media_type, schema, **media):
        body = {"required": True, "content": {media_type: {"schema": schema, **media}}}
        document = json.dumps({"openapi": "3.1.0", "paths": {"/x": {"post": {"requestBody": body}}}}).encode()
        [found] = read_tree(
            Tree("api", {"api.json": document}), Target(downstream.connection, "http", downstream.url)
        ).found
        assert not found.warnings
        return make_skill(
            **{name: found.fields[name] for name in ("parameters", "executor")}, confirmation_policy="never"
        )

    return make


def parts_of(request):
    message = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body)
    return [
        (part.get_filename(), part.get_content_type(), part.get_payload(decode=True)) for part in message.get_payload()
    ]


@pytest.mark.parametrize(
    ("media_type", "schema", "given", "sent_type", "sent"),
    [
        ("image/png", BINARY, in_base64(PNG), "image/png", PNG),
        ("image/*", BINARY, in_base64(PNG), "image/png", PNG),
        ("*/*", BINARY, f"data:image/png;base64,{in_base64(PNG)}", "image/png", PNG),
        ("application/octet-stream", BINARY, "data:;base64,AP8=", "application/octet-stream", b"\0\xff"),
        ("application/octet-stream", BINARY, "abcd", "application/octet-stream", b"abcd"),
        ("image/png", {"type": "string", "format": "byte"}, "AP8=", "image/png", b"AP8="),
    ],
)
def test_a_raw_body(uploading, agent, downstream, media_type, schema, given, sent_type, sent):
    assert agent.call(uploading(media_type, schema), {"body": given})["status"] == "ok"
    [request] = downstream.requests
    assert (request.headers["Content-Type"], request.body) == (sent_type, sent)


def test_what_is_not_base64_is_not_sent(uploading, agent, downstream):
    error = agent.call(uploading("image/png", BINARY), {"body": "a picture of a cat!"})["error"]
    assert error["code"] == "INVALID_ARGUMENTS" and "base64" in error["message"] and not downstream.requests


def test_file_parts_take_base64_text_and_the_users_own_earlier_files(uploading, serving, agent, downstream):
    schema = {"type": "object", "properties": {"files": {"type": "array", "items": BINARY}}}
    name = uploading("multipart/form-data", schema)
    [earlier] = agent.call(serving(PNG), user="u1")["files"]
    arguments = {"files": [in_base64(PNG), "a,b", earlier["id"]], "files_filename": ["a.png", "b.csv"]}
    assert agent.call(name, arguments, user="u2")["error"]["code"] == "INVALID_ARGUMENTS"
    assert agent.call(name, arguments, user="u1")["status"] == "ok"
    [request] = downstream.sent_to("/x")
    assert parts_of(request) == [
        ("a.png", "image/png", PNG),
        ("b.csv", "text/csv", b"a,b"),
        ("image.png", "image/png", PNG),
    ]


def test_a_workflow_hands_a_download_to_an_upload(uploading, serving, make_skill, agent, downstream):
    steps = [{"skill": serving(PNG), "output_mapping": {"id": "body"}}, {"skill": uploading("image/png", BINARY)}]
    workflow = make_skill(executor={"type": "workflow", "steps": steps}, confirmation_policy="never")
    assert agent.call(workflow, user="u1")["status"] == "ok"
    assert downstream.sent_to("/x")[0].body == PNG
