"""Who was offered a version, and who called it."""

from bench.timing import median_ms
from tests.harness.clients import expect
from tests.harness.waiting import wait_until

USERS = 500

# A release of any of an agent's skills gives the agent a new list, and each list has its own audience.
# These copies stand for lists that differ in one other version, and that four in five of the users fetched.
_MORE_LISTS = """
    INSERT INTO agents_app_audience (key, versions, called, arm, digests, ceiling, updated_at)
    SELECT key || n, versions || -n::bigint, called, arm,
        ARRAY(SELECT digest FROM unnest(digests) digest WHERE (digest / n) %% 5 > 0), ceiling, updated_at
    FROM agents_app_audience, generate_series(1, %s) n
    WHERE NOT called AND versions && ARRAY(SELECT live_id FROM skills_app_skill WHERE name = %s)
"""


def counted(store, skill):
    return [(each["offered"], each["called"]) for each in expect(store.api.get(f"/skills/{skill}/statistics"))["picks"]]


def skill_that_half_call(store, users):
    agent = store.new_agent()
    skill = store.skill(store.system.executor())
    wait_until(lambda: skill in agent.versions(user="0"))
    for number in range(users):
        agent.versions(user=str(number))
        if number % 2:
            agent.call(skill, user=str(number))
    wait_until(lambda: counted(store, skill) == [(users, users // 2)])
    return skill


def readings(store, skill, users):
    def over_api():
        assert counted(store, skill) == [(users, users // 2)]

    def in_console():
        assert f">{users // 2}</td>" in store.page(f"/skills/{skill}/statistics").partition('id="picks"')[2]

    yield "A skill's statistics with its picks, API", median_ms(over_api, 9)
    yield "A skill's statistics with its picks, console", median_ms(in_console, 9)


def picks(store, users):
    """users who were offered it"""
    yield from readings(store, skill_that_half_call(store, users), users)


def picks_after_releases(store, releases):
    """releases of its agent's other skills, with 500 users"""
    skill = skill_that_half_call(store, USERS)
    store.server.sql(_MORE_LISTS, [releases, skill])
    yield from readings(store, skill, USERS)
