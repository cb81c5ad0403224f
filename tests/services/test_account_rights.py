"""The services for people, agents, connections and webhooks check rights themselves, with no page in front."""

from types import SimpleNamespace

import pytest

from agents_app.agents import connection_deletion, registry, temporary_skills
from agents_app.agents import selectors as agents
from agents_app.agents.connection_checks import check_connection
from skills_app.accounts import people, tokens
from skills_app.accounts import selectors as accounts
from skills_app.accounts.actor import SYSTEM, Actor, Kind
from skills_app.connections import editing
from skills_app.connections import selectors as connections
from skills_app.core.errors import Forbidden, NotFound
from skills_app.notifications import selectors as notifications
from skills_app.notifications import webhooks

NO_ROLE, VIEWER, EDITOR, ADMIN = (Actor(Kind.PERSON, "someone", role) for role in ("", "viewer", "editor", "admin"))


@pytest.fixture
def stored(unique, downstream):
    """A person, an agent, a connection and a webhook, all with one name."""
    name = unique("thing")
    people.create_user(SYSTEM, {"name": name})
    agent, _ = registry.create_agent(SYSTEM, name)
    connection = editing.create_connection(SYSTEM, {"name": name, "url": downstream.url})
    webhooks.create_webhook(SYSTEM, {"name": name, "url": downstream.url, "events": []})
    delivery = webhooks.send_test(SYSTEM, name)
    yield SimpleNamespace(
        name=name, agent=agent, key=agent.keys.get(), connection=connection, delivery=delivery, url=downstream.url
    )
    delivery.webhook.delete()


def attempts(it):
    """The highest role that is refused, the lowest that is allowed, and what they try."""
    new = {"name": f"{it.name}-2"}
    return [
        (NO_ROLE, VIEWER, agents.get_agent, it.name),
        (NO_ROLE, VIEWER, agents.working_keys, it.agent),
        (NO_ROLE, VIEWER, agents.connection_users, it.connection),
        (NO_ROLE, VIEWER, connections.get_connection, it.name),
        (NO_ROLE, VIEWER, accounts.list_tokens),
        (VIEWER, EDITOR, registry.create_agent, new["name"]),
        (VIEWER, EDITOR, registry.update_agent, it.name, {"enabled": False}),
        (VIEWER, EDITOR, registry.rotate_key, it.name),
        (VIEWER, EDITOR, registry.revoke_key, it.name, it.key.id),
        (EDITOR, ADMIN, connections.stored_secrets, it.connection),
        (EDITOR, ADMIN, editing.create_connection, new | {"url": it.url}),
        (EDITOR, ADMIN, editing.update_connection, it.name, {"max_concurrent": 1}),
        (EDITOR, ADMIN, check_connection, it.name),
        (EDITOR, ADMIN, connection_deletion.delete_connection, it.name),
        (EDITOR, ADMIN, notifications.list_webhooks),
        (EDITOR, ADMIN, notifications.find_deliveries),
        (EDITOR, ADMIN, webhooks.create_webhook, new | {"url": it.url, "events": []}),
        (EDITOR, ADMIN, webhooks.update_webhook, it.name, {"language": "zh-hans"}),
        (EDITOR, ADMIN, webhooks.send_test, it.name),
        (EDITOR, ADMIN, webhooks.retry, it.delivery.id),
        (EDITOR, ADMIN, webhooks.delete_webhook, new["name"]),
        (EDITOR, ADMIN, accounts.find_users),
        (EDITOR, ADMIN, people.create_user, new),
        (EDITOR, ADMIN, people.update_user, it.name, {"role": "editor"}),
        (EDITOR, ADMIN, people.allow_new_password, it.name),
        (EDITOR, ADMIN, people.delete_user, it.name),
        (
            *(ADMIN, Actor.agent(it.name), temporary_skills.add_temporary_skill),
            *("c1", *temporary_skills.parse_temporary_skill({"name": "pick_a_colour", "description": "Pick."})),
        ),
    ]


def test_each_service_refuses_an_actor_without_the_right(stored):
    for refused, allowed, service, *arguments in attempts(stored):
        with pytest.raises(Forbidden):
            service(refused, *arguments)
        service(allowed, *arguments)


def test_only_an_admin_sees_or_revokes_the_tokens_of_others(unique):
    owner, other = (Actor.of(people.create_user(SYSTEM, {"name": unique("u"), "role": "editor"})) for _ in range(2))
    token, _ = tokens.issue_token(owner, "mine")
    assert [token in accounts.list_tokens(actor) for actor in (owner, other, ADMIN)] == [True, False, True]
    with pytest.raises(NotFound):
        tokens.revoke_token(other, token.id)
    with pytest.raises(Forbidden):
        tokens.issue_token(NO_ROLE, "mine")
    tokens.revoke_token(ADMIN, token.id)
    assert list(accounts.list_tokens(owner)) == []
