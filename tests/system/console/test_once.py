"""A form takes effect once, however often it is sent."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.harness.clients import Agent, expect
from tests.harness.forms import Console


@pytest.fixture(scope="module")
def console(server):
    with closing(Console(server)) as client:
        yield client


def key_count(api, agent):
    return len(expect(api.get(f"/agents/{agent.name}"))["keys"])


def shown_key(page):
    return re.search(r"ak_[\w-]{43}", page.text)[0]


def test_a_repeat_gets_the_first_answer_with_its_key(console, server, unique):
    name = unique("agent")
    form = console.draw("/agents") | {"name": name}
    first, second = (console.post("/agents", data=form, follow_redirects=True) for _ in range(2))
    key = shown_key(first)
    assert shown_key(second) == key
    with Agent(server.url, name, key) as agent:
        assert agent.get("/tools").status_code == 200
    assert key not in console.get(f"/agents/{name}").text


def test_copies_that_arrive_together_act_once(console, api, agent):
    form = console.draw(f"/agents/{agent.name}")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: console.post(f"/agents/{agent.name}/rotate", data=form), range(6)))
    assert {(answer.status_code, answer.cookies["shown_once"]) for answer in answers} == {
        (302, answers[0].cookies["shown_once"])
    }
    assert key_count(api, agent) == 2


def test_a_repeat_gets_the_first_message(console, unique):
    name = unique("group")
    form = console.draw("/groups/-/new") | {"name": name}
    for _ in range(2):
        assert f"{name} is saved." in console.post("/groups/-/new", data=form, follow_redirects=True).text


def test_a_redrawn_or_answered_form_is_a_new_submission(console, unique):
    def was_created(form, **headers):
        return "already called" not in console.post("/agents", data=form, headers=headers).text

    name = unique("agent")
    assert [was_created(console.draw("/agents") | {"name": name}) for _ in range(2)] == [True, False]
    form = console.draw("/agents") | {"name": unique("agent")}
    assert [was_created(form, **{"X-Submission": id}) for id in "aab"] == [True, True, False]


def test_a_late_repeat_is_refused_once_the_answer_is_forgotten(console, server, api, agent):
    form = console.draw(f"/agents/{agent.name}")
    console.post(f"/agents/{agent.name}/rotate", data=form)
    server.python(
        "from django.db.models import F; from console.submissions import *\n"
        "Submission.objects.update(at=F('at') - ANSWER_LIFETIME); forget_old()"
    )
    late = console.post(f"/agents/{agent.name}/rotate", data=form, follow_redirects=True)
    assert "already sent" in late.text
    assert key_count(api, agent) == 2


def test_granting_to_no_agent_asks_for_one(console, api, make_skill):
    name = make_skill()
    listed = f"{name} {expect(api.get(f'/skills/{name}'))['revision']}"
    form = console.draw("/skills") | {"skill": name, "listed": listed, "change": "grant"}
    page = console.post("/skills/-/bulk", data=form, follow_redirects=True)
    assert (page.status_code, "Choose an agent." in page.text) == (200, True)
