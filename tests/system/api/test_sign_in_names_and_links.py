"""Password links, sessions and names, as a browser without scripts meets them."""

import re

import httpx2
import pytest

from tests.harness.clients import expect

PASSWORD = "a password for tests"


@pytest.fixture
def visitor(server, cleanup):
    return lambda: cleanup.enter_context(httpx2.Client(base_url=server.url, trust_env=False, timeout=60))


def submit(client, url, **fields):
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', client.get(url).text)
    return client.post(url, data=dict(hidden) | fields).status_code


def choose_password(client, link):
    assert submit(client, link, new_password1=PASSWORD, new_password2=PASSWORD) in (302, 303)


def new_link(api, name):
    return expect(api.post(f"/users/{name}/password-link"), 201)["password_link"]


def test_a_new_link_voids_the_one_before(api, visitor, unique):
    name = unique("person")
    links = [expect(api.post("/users", json={"name": name}), 201)["password_link"], new_link(api, name)]
    links.append(new_link(api, name))
    assert [visitor().get(link).status_code for link in links] == [410, 410, 200]


def test_sessions_and_links_do_not_come_back_with_the_person(api, visitor, unique):
    name, browser = unique("person"), visitor()
    choose_password(browser, expect(api.post("/users", json={"name": name}), 201)["password_link"])
    link = new_link(api, name)
    assert (browser.get("/skills").status_code, visitor().get(link).status_code) == (200, 200)
    for active in (False, True):
        expect(api.patch(f"/users/{name}", json={"active": active}))
    assert (browser.get("/skills").status_code, visitor().get(link).status_code) == (302, 410)
    submit(browser, "/sign-in", username=name, password=PASSWORD)
    assert browser.get("/skills").status_code == 200


def test_a_name_works_in_any_case_and_its_spellings_share_one_lockout(api, visitor, unique):
    name, browser = unique("Émile"), visitor()
    choose_password(visitor(), expect(api.post("/users", json={"name": name}), 201)["password_link"])
    assert api.post("/users", json={"name": name.lower()}).status_code == 409
    assert expect(api.get(f"/users/{name.upper()}"))["name"] == name
    submit(browser, "/sign-in", username=name.lower(), password=PASSWORD)
    assert browser.get("/skills").status_code == 200

    for spelling in (name.lower(), name.upper(), name.swapcase(), name.lower(), name.upper()):
        submit(visitor(), "/sign-in", username=spelling, password="wrong")
    assert submit(visitor(), "/sign-in", username=name, password=PASSWORD) == 429


def test_two_stored_names_that_differ_only_in_case_both_sign_in(server, api, visitor, unique):
    names = [name := unique("Zoë"), name.upper()]
    server.python(
        "from skills_app.models import User\n"
        f"for name in {names!r}: User.objects.create_user(name, password={PASSWORD!r}, role='viewer')"
    )
    for name in names:
        submit(browser := visitor(), "/sign-in", username=name, password=PASSWORD)
        assert name in browser.get("/skills").text


@pytest.mark.parametrize("name", ["system", "Guard", "ｒａｍｐ", "command line"])
def test_nobody_takes_a_name_that_the_audit_log_uses(api, name):
    assert "name" in expect(api.post("/users", json={"name": name}), 400)["error"]["fields"]
