"""What every management endpoint shares: tokens, the error shape, strict input and paging."""

import json
import re
from uuid import UUID

import httpx2
import pytest

from tests.harness.clients import expect


def refusal(response, status):
    error = expect(response, status)["error"]
    assert error["code"] and error["message"] and error["action"]
    return error


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer mt_wrong", "Basic YTpi"])
def test_without_a_valid_token(server, header):
    headers = {"Authorization": header} if header else {}
    response = httpx2.get(f"{server.url}/api/v1/skills", headers=headers, trust_env=False)
    assert refusal(response, 401)["code"] == "UNAUTHORIZED"
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_unknown_addresses_and_methods(api):
    assert refusal(api.post("/nothing"), 404)["code"] == "NOT_FOUND"
    assert "trailing slash" in refusal(api.get("/skills/"), 404)["action"]
    assert "nothing" in refusal(api.get("/skills/nothing"), 404)["message"]
    wrong = api.put("/skills")
    assert refusal(wrong, 405)["code"] == "METHOD_NOT_ALLOWED"
    assert "POST" in wrong.headers["Allow"]


@pytest.mark.parametrize("content", [b'{"name": ', b"[1]", b"null", b'{"name": NaN}', b"\xff", b"[" * 100_000], ids=len)
def test_a_malformed_body(api, content):
    assert refusal(api.post("/agents", content=content), 400)["code"] == "MALFORMED"


def test_a_body_past_the_limit(api):
    assert "8 MB" in refusal(api.post("/agents", content=b" " * (8 * 2**20 + 1)), 413)["message"]


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "application/json; charset=utf-8"])
def test_json_as_curl_and_notepad_send_it(api, unique, content_type):
    name = unique("客服")
    content = f'\ufeff{{\r\n"name": "{name}"}}\r\n'.encode()
    response = api.post("/agents", content=content, headers={"Content-Type": content_type})
    assert response.status_code == 201
    assert name in response.text


def test_unknown_fields_and_parameters_are_refused_by_name(api, make_skill):
    assert list(refusal(api.patch(f"/skills/{make_skill()}", json={"enable": False}), 400)["fields"]) == ["enable"]
    assert list(refusal(api.get("/audit?skil=a"), 400)["fields"]) == ["skil"]
    assert list(refusal(api.delete("/skills/a?expected_revision=1"), 400)["fields"]) == ["expected_revision"]
    assert list(refusal(api.get("/audit?after=x"), 400)["fields"]) == ["after"]


@pytest.mark.parametrize("address", ["/skills/%00", "/skills?group=%00", "/agents?after=%00", "/audit?q=%00"])
def test_nul_is_never_a_crash(api, address):
    assert api.get(address).status_code in (200, 400, 404)


def test_following_next_gives_each_row_once_while_rows_are_added(api, make_skill, unique):
    group = unique("group")
    names = [make_skill(name=f"{group}_{letter}", group=group) for letter in "bcdef"]
    page = expect(api.get("/skills", params={"group": group, "limit": 2}))
    make_skill(name=f"{group}_a", group=group)
    seen = page["results"]
    while page["next"]:
        page = expect(api.get(page["next"]))
        seen += page["results"]
    assert [skill["name"] for skill in seen] == names


COUNT_QUERIES = """
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
client = Client(headers={{"host": "localhost", "authorization": "Bearer {token}"}})
for address in {addresses!r}:
    counts = []
    for limit in (1, 100):
        with CaptureQueriesContext(connection) as queries:
            assert client.get("/api/v1" + address, {{"limit": limit}}).status_code == 200
        counts.append(sum(query["sql"].startswith("SELECT") for query in queries))
    print(address, "same" if counts[0] == counts[1] else counts)
"""


def test_a_long_page_costs_no_more_queries_than_a_short_one(api, server, make_agent, make_skill, unique):
    for _ in range(3):
        name = make_skill(allowlist=[make_agent().name])
        expect(api.post(f"/skills/{name}/versions", json={"description": "Second."}), 201)
        expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 1}))
        expect(api.post("/users", json={"name": unique("user")}), 201)
        expect(api.post("/tokens"), 201)
    addresses = ["/skills", f"/skills/{name}/versions", "/agents", "/users", "/tokens", "/audit"]
    printed = server.python(COUNT_QUERIES.format(token=api.token, addresses=addresses))
    assert printed.splitlines() == [f"{address} same" for address in addresses]


def test_a_dry_run_asked_for_in_the_address_imports_nothing(api, unique):
    name = unique("tool")
    file = ("tools.json", json.dumps([{"name": name, "description": "Finds an order."}]))
    assert list(refusal(api.post("/imports?dry_run=true", files={"file": file}), 400)["fields"]) == ["dry_run"]
    assert api.get(f"/skills/{name}").status_code == 404


def test_no_operation_ignores_an_unknown_parameter(api):
    """The query is checked before a name is looked up, so the names need not exist."""
    ignoring = []
    for path, operations in expect(api.get("/openapi.json"))["paths"].items():
        address = re.sub(r"{(call|import)_id}", str(UUID(int=0)), path)
        for method in operations if path.startswith("/api/") else ():
            response = api.request(method, api.url + re.sub(r"{\w+}", "0", address), params={"dryrun": "1"})
            if response.status_code != 400 or "dryrun" not in response.json()["error"].get("fields", ()):
                ignoring.append((method, path))
    assert ignoring == []


def test_an_upload_of_test_cases_refuses_an_unknown_field(api):
    response = api.post("/test-cases/import", files={"file": ("cases.csv", "message,skill\n")}, data={"agnet": "a"})
    assert list(refusal(response, 400)["fields"]) == ["agnet"]


def test_groups_are_paged_like_any_list(api, unique):
    prefix = unique("group")
    for letter in "abc":
        expect(api.put(f"/groups/{prefix}{letter}", json={}))
    page = expect(api.get("/groups", params={"limit": 2, "after": prefix}))
    assert [group["name"] for group in page["results"]] == [f"{prefix}a", f"{prefix}b"]
    assert expect(api.get(page["next"]))["results"][0]["name"] == f"{prefix}c"
