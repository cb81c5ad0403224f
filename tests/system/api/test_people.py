from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.clients import Api, expect


@pytest.fixture
def person(cleanup, unique):
    def make(server, role):
        name = expect(server.api.post("/users", json={"name": unique(role), "role": role}), 201)["name"]
        client = cleanup.enter_context(Api(server.url, server.token_of(name)))
        client.name = name
        return client

    return make


def test_a_token_has_its_users_present_role_and_dies_with_them(api, server, person, unique):
    editor = person(server, "editor")
    at = f"/users/{editor.name}"
    editor.make_skill()
    assert editor.patch(at, json={"role": "admin"}).status_code == 403
    expect(api.patch(at, json={"role": "viewer"}))
    assert editor.post("/agents", json={"name": unique("agent")}).status_code == 403
    expect(api.patch(at, json={"active": False}))
    assert editor.get("/me").status_code == 401
    expect(api.patch(at, json={"active": True}))
    assert expect(editor.get("/me"))["role"] == "viewer"
    assert api.delete(at).status_code == 204
    assert editor.get("/me").status_code == 401
    assert expect(api.get("/audit", params={"actor": editor.name, "action": "skill"}))["results"]


def test_only_an_admin_sees_and_revokes_others_tokens(api, server, person, cleanup):
    viewer = person(server, "viewer")
    admins, made = expect(api.post("/tokens"), 201), expect(viewer.post("/tokens", json={"name": "CI"}), 201)
    listed = viewer.get("/tokens")
    assert {token["user"] for token in expect(listed)["results"]} == {viewer.name}
    assert made["token"] not in listed.text + str(server.sql("SELECT * FROM skills_app_token"))
    assert viewer.delete(f"/tokens/{admins['id']}").status_code == 404
    script = cleanup.enter_context(Api(server.url, made["token"]))
    assert expect(script.get("/me"))["name"] == viewer.name
    assert api.delete(f"/tokens/{made['id']}").status_code == 204
    assert script.get("/me").status_code == 401


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"name": "a b"}, 400),
        ({"name": ".."}, 400),
        ({"name": "ADMIN"}, 409),
        ({"role": "root"}, 400),
        ({"email": "x"}, 400),
    ],
)
def test_a_bad_user_is_refused_by_field(api, unique, fault, status):
    error = expect(api.post("/users", json={"name": unique("user")} | fault), status)["error"]
    assert error["fields"].keys() == fault.keys()


def test_the_last_admin_stays(start_web, person):
    server = start_web()
    first = server.api
    attempts = [first.delete("/users/admin")]
    attempts += [first.patch("/users/admin", json=change) for change in ({"role": "editor"}, {"active": False})]
    assert [expect(attempt, 409)["error"]["code"] for attempt in attempts] == ["LAST_ADMIN"] * 3

    second = person(server, "admin")
    with ThreadPoolExecutor() as pool:
        pool.submit(first.patch, "/users/admin", json={"role": "viewer"})
        pool.submit(second.patch, f"/users/{second.name}", json={"role": "viewer"})
    assert sorted(expect(client.get("/me"))["role"] for client in (first, second)) == ["admin", "viewer"]


def test_the_token_command_acts_as_the_named_user(api, server, unique):
    name = expect(api.post("/users", json={"name": unique("editor"), "role": "editor"}), 201)["name"]
    with Api(server.url, server.cli("token", "--user", name).stdout.strip()) as editor:
        assert [expect(editor.get("/me"))[field] for field in ("name", "role")] == [name, "editor"]
