"""Each operation becomes a skill whose request matches the document."""

import json

import pytest

from tests.harness.imports.documents import OK, OPENAPI, SWAGGER, TEXT, body, parameter
from tests.harness.imports.files import grant, reasons, skill, upload


@pytest.fixture
def imported(api, agent, downstream):
    """Imports a document, and gives a function that calls an operation and returns the request that it sent."""

    def load(document, **fields):
        report = upload(api, document, "api.json", connection=downstream.connection, **fields)
        assert report["skipped"] == []
        names = {entry["request"]: entry["name"] for entry in report["skills"]}
        grant(api, agent, report["created"])

        def send(request, arguments):
            answer = agent.call(names[request], arguments)
            if answer["status"] == "awaiting_confirmation":
                answer = agent.post(f"/calls/{answer['call_id']}/confirm", json={"approve": True}).json()
            return downstream.requests[-1] if answer["status"] == "ok" else answer["status"]

        send.names, send.report = names, report
        return send

    return load


def test_bodies(imported):
    send = imported(OPENAPI)
    tree = {"name": "c", "parent": {"name": "b", "parent": {"name": "a"}}}
    assert send("POST /v2/nodes", tree).json == tree
    assert send("POST /v2/nodes", {"name": "c", "parent": {"parent": {"name": "a"}}}) == "rejected"
    user = send("PUT /v2/users/{id}", {"id": 7, "body_id": "u7", "nick": None})
    assert (user.path, user.json) == ("/v2/users/7", {"id": "u7", "nick": None})
    assert send("PUT /v2/users/{id}", {"id": 0, "body_id": "u7"}) == "rejected"
    tags = send("POST /v2/tags", {"body": ["a", "b"], "dry": "yes"})
    assert (tags.target, tags.json) == ("/v2/tags?dry=yes", ["a", "b"])
    assert send("DELETE /v2/users/{id}", {"id": 7, "reason": "left"}).json == {"reason": "left"}
    assert send("POST /v2/login", {"user": "a b", "scope": ["x", "y"]}).body == b"user=a+b&scope=x&scope=y"
    assert send("PATCH /v2/notes", {"text": "x"}).headers["Content-Type"] == "application/merge-patch+json"
    raw = send("PUT /v2/raw", {"body": "深圳"})
    assert (raw.body.decode(), raw.headers["Content-Type"].partition(";")[0]) == ("深圳", "text/plain")


def test_parameters(imported):
    send = imported(OPENAPI)
    arguments = {"filter[x]": "red", "page": {"size": 5}, "ids": ["1", "2"], "tag": ["a", "b"], "X-Tenant": "t"}
    found = send("GET /v2/search", arguments | {"Authorization": "from the model"})
    pairs = [("filter[x]", "red"), ("ids", "1,2"), ("page[size]", "5"), ("tag", "a"), ("tag", "b")]
    assert sorted(found.query.items()) == pairs
    assert found.headers["X-Tenant"] == "t" and "Authorization" not in found.headers
    assert send("GET /v2/users/{id}/roles", {"id": "a/b", "query_id": "q"}).target == "/v2/users/a%2Fb/roles?id=q"
    assert send.names["GET /v2/users/{id}/roles"].endswith("get_users_id_roles")


def test_swagger_2(imported):
    send = imported(SWAGGER)
    assert send("GET /api/pets", {"kinds": ["cat", "dog"]}).query["kinds"] == "cat,dog"
    assert send("POST /api/pets", {"name": "Rex", "age": None}).json == {"name": "Rex", "age": None}
    named = send("POST /api/pets/{id}/name", {"id": "1", "name": "Rex"})
    assert (named.path, named.body) == ("/api/pets/1/name", b"name=Rex")
    photo = send("POST /api/photos", {"photo": "pixels"})
    assert photo.headers["Content-Type"].startswith("multipart/form-data") and b"filename=" in photo.body


def test_only_get_runs_unconfirmed_unless_a_post_is_marked_as_a_query(api, imported):
    send = imported(OPENAPI, queries=["*setTags", "*putUser"])
    definitions = {request: skill(api, name)["definition"] for request, name in send.names.items()}
    unconfirmed = {request for request, d in definitions.items() if d["confirmation_policy"] == "never"}
    assert unconfirmed == {"GET /v2/search", "GET /v2/users/{id}/roles", "POST /v2/tags"}
    assert definitions["DELETE /v2/users/{id}"]["title"] == "users.delete"
    assert "deprecated" in reasons(send.report["warnings"])


@pytest.mark.parametrize(("url", "fields", "path"), [("/gateway", {}, "/pets"), ("", {"base_path": "/"}, "/pets")])
def test_the_documents_base_path_gives_way(api, downstream, url, fields, path):
    report = upload(api, SWAGGER, connection=api.make_connection(downstream.url + url), dry_run=True, **fields)
    assert report["skills"][0]["request"] == f"GET {path}"


def test_a_bad_operation_is_skipped_and_a_remote_reference_is_never_fetched(api, downstream, unique):
    good = unique("good")
    paths = {
        "/remote": {"post": body({"$ref": f"{downstream.url}/schema.json"})},
        "/dangling": {"post": body({"$ref": "#/components/schemas/Gone"})},
        "/typo": {"get": {"parameters": [parameter("a", "query", {"type": "objekt"})], **OK}},
        "/../up": {"get": OK},
        "/good": {"get": {"operationId": good, "parameters": [parameter("a", "query", TEXT)], **OK}},
    }
    report = upload(api, {"openapi": "3.1.0", "paths": paths}, connection=downstream.connection)
    assert report["created"] == [good] and len(report["skipped"]) == 4
    assert all(cause in reasons(report["skipped"]) for cause in ("never fetched", "Gone", "objekt", "/../up"))
    assert downstream.requests == []


def test_two_systems_with_the_same_operation_names_keep_their_own_skills(api, downstream, unique):
    name, other = unique("status"), api.make_connection(downstream.url)
    document = {"openapi": "3.1.0", "paths": {"/status": {"get": {"operationId": name, **OK}}}}
    assert upload(api, document, connection=downstream.connection)["created"] == [name]
    assert upload(api, document, connection=other, publish=True)["created"] == [f"{other}_{name}"]
    assert upload(api, document, connection=other)["unchanged"] == [f"{other}_{name}"]
    assert skill(api, name)["definition"]["executor"]["connection"] == downstream.connection


def test_a_document_needs_a_connection_that_exists(api):
    assert "connection" in upload(api, OPENAPI, status=400)["error"]["fields"]
    assert "nowhere" in upload(api, OPENAPI, status=400, connection="nowhere")["error"]["message"]


@pytest.mark.parametrize(
    ("offered", "asked"),
    [
        (["text/csv", "application/vnd.shop.v2+json", "application/vnd.shop.v1+json"], "application/vnd.shop.v2+json"),
        (["application/json; version=2"], "application/json; version=2"),
        (["text/csv", "application/pdf"], "text/csv, application/pdf"),
        (["application/xml", "application/json; charset=utf-8"], "application/json"),
    ],
)
@pytest.mark.parametrize("form", ["openapi", "swagger"])
def test_accept_names_a_type_that_the_operation_has(api, agent, downstream, unique, form, offered, asked):
    operation = {"operationId": (name := unique("report")), "responses": {"200": {"description": "d"}}}
    if form == "swagger":
        document = {"swagger": "2.0", "produces": offered}
    else:
        document, operation["responses"]["200"]["content"] = {"openapi": "3.1.0"}, {each: {} for each in offered}
    content = json.dumps(document | {"paths": {"/report": {"get": operation}}}).encode()
    upload(api, content, "shop.json", connection=api.make_connection(downstream.url))
    grant(api, agent, [name])
    agent.call(name)
    assert downstream.sent_to("/report")[0].headers["Accept"] == f"{asked}, */*;q=0.5"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"nullable": True}, {"any": "thing"}, None),
        ({"allOf": [{"type": "integer"}, {"nullable": True}]}, 1, "one"),
        ({"oneOf": [{"type": "integer"}, {"nullable": True}]}, 1, "one"),
        ({"type": "string", "pattern": "/^[a-z]+$/i"}, "Abc", None),
        ({"type": "string", "pattern": "/^ORD-/"}, "ORD-1", "1"),
        ({"type": "string", "pattern": "/users/"}, "/users/1", "users"),
    ],
)
def test_a_generators_spelling_admits_what_it_means(api, agent, downstream, unique, schema, good, bad):
    content = {"application/json": {"schema": {"type": "object", "properties": {"value": schema}}}}
    operation = {"operationId": (name := unique("set")), "requestBody": {"content": content}}
    document = {"openapi": "3.0.3", "paths": {"/value": {"post": operation}}}
    upload(api, document, "shop.json", connection=api.make_connection(downstream.url))
    grant(api, agent, [name])
    assert agent.call(name, {"value": good})["status"] == "awaiting_confirmation"
    assert bad is None or agent.call(name, {"value": bad})["status"] == "rejected"
