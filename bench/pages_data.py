"""A large store for `bench.pages`: skills through the product's own service, calls by SQL."""

from datetime import UTC, datetime, timedelta

from tests.harness.waiting import wait_until

DAYS = 29
AGENTS = 50
BATCH = 250_000

_SKILLS = """
from skills_app.accounts.actor import COMMAND_LINE
from agents_app.agents import registry
from agents_app.releases import creating, rollouts
from skills_app.changes.transaction import change
from skills_app.core.definition.fields import parse_definition
from skills_app.connections import editing
from skills_app.skills.drafts import Draft
from skills_app.skills.editing import create_version

for number in range({agents}):
    registry.create_agent(COMMAND_LINE, f"agent_{{number}}")
editing.create_connection(COMMAND_LINE, {{"name": "erp", "url": "http://127.0.0.1:9/never-called"}})

def new(number):
    definition = parse_definition({{
        "name": f"skill_{{number}}",
        "description": f"当用户询问第 {{number}} 类订单时使用。Use for orders of type {{number}}.",
        "group": f"group_{{number % 40}}",
        "parameters": {{"properties": {{"order_id": {{"type": "string"}}, "city": {{"type": "string"}}}}}},
        "executor": {{"type": "http", "connection": "erp", "path": "/orders/{{order_id}}"}},
    }})
    return creating.NewSkill(Draft(definition), [f"agent_{{number % {agents}}}"])

with change(COMMAND_LINE) as edit:
    creating.add_skills(edit, [new(number) for number in range({skills})])
for number in range(5):
    create_version(COMMAND_LINE, f"skill_{{number}}", {{"description": "Use to find where an order is."}})
    rollouts.set_rollout(COMMAND_LINE, f"skill_{{number}}", {{"version": 2, "percent": 30, "guard": False}})
"""

# The partitions that a large log has after this many days.
_PARTITIONS = """
from datetime import timedelta
from unittest.mock import patch
from django.utils import timezone
from agents_app.call_log.retention import partitions

now, partitions.CLOSE_FROM_BYTES = timezone.now(), 0
for days_ago in range({days}, 0, -partitions.span(30).days):
    with patch.object(timezone, "now", lambda: now - timedelta(days=days_ago)):
        partitions.close_latest(30)
"""

# Calls are evenly spaced in time, and a skill's share falls with its rank: skill_0 has about a twelfth of them.
CALLS = """
    INSERT INTO agents_app_call (id, at, finished_at, agent, skill, version, arm, "user", conversation, message,
        raw_arguments, arguments, precheck, status, error_code, error, fault, raw_result, result, duration_ms)
    SELECT (lpad(to_hex(floor(extract(epoch FROM at) * 1000)::bigint), 12, '0')
            || '70008' || left(md5(n::text), 15))::uuid,
        at, at, 'agent_' || rank %% %(agents)s, 'skill_' || rank, 1 + (arm = 'candidate')::int, arm,
        'user_' || n / 4 %% 100000, 'chat_' || n / 4, '请查一下我的订单 Please look up my order SO-' || n,
        arguments, arguments,
        CASE status WHEN 'rejected'
            THEN '{"verdict":"rejected","repairs":[],"problems":[{"field":"order_id","message":"It is required."}]}'
            ELSE '{"verdict":"passed","repairs":[],"problems":[]}' END,
        status, code, CASE WHEN code <> '' THEN format('{"code":"%%s","message":"No.","action":""}', code) END,
        status = 'failed', '{"code":0,"msg":"ok","data":' || result || '}', result,
        CASE WHEN status <> 'rejected' THEN 5 + 400 * random() ^ 4 END
    FROM (
        SELECT n, %(start)s + n * %(spacing)s AS at, floor(power(%(skills)s + 1, random()))::int - 1 AS rank,
            CASE WHEN n %% 53 = 0 THEN 'rejected' WHEN n %% 101 = 0 THEN 'failed' ELSE 'ok' END AS status
        FROM generate_series(%(first)s::int, %(last)s::int) n
    ) drawn, LATERAL (
        SELECT CASE WHEN rank < 5 THEN CASE WHEN n / 4 %% 10 < 3 THEN 'candidate' ELSE 'live' END ELSE '' END AS arm,
            CASE status WHEN 'ok' THEN '' WHEN 'failed' THEN 'DOWNSTREAM_ERROR' ELSE 'INVALID_ARGUMENTS' END AS code,
            format('{"order_id":"SO-%%s","city":"深圳市"}', n) AS arguments,
            CASE status WHEN 'ok' THEN format(
                '{"order_id":"SO-%%s","status":"paid","amount":429,"items":[{"name":"机械键盘","qty":1}],"ref":"%%s"}',
                n, md5(n::text)
            ) END AS result
    ) derived
"""

HOLD = """
    UPDATE agents_app_call SET status = 'awaiting_confirmation', deadline = now() + interval '1 day',
        confirmation = format('{"call_id":"%s","message":"Refund 429?","confirm_by":"operator"}', id)
    WHERE id IN (SELECT id FROM agents_app_call ORDER BY id DESC LIMIT 100)
"""


# The number at the end of an agent's or a skill's name chooses its team. Team 0 is the default team, which also keeps
# the names without a number. Connections stay behind, so the skills that move must not be called.
_TEAMS = """
from django.db import connection
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.accounts.teams import create_team
from skills_app.changes.transaction import start_epoch

for number in range(1, {teams}):
    create_team(COMMAND_LINE, {{"name": f"team_{{number}}"}})
with connection.cursor() as cursor:
    for table in ("agents_app_agent", "skills_app_skill"):
        number = "substring(name FROM '^(?:agent|skill|more)_([0-9]{{1,6}})$')::int % {teams}"
        cursor.execute(f"UPDATE {{table}} SET team_id = 'team_' || {{number}} WHERE {{number}} > 0")
start_epoch()
"""


def share_out(server, teams):
    if teams > 1:
        server.python(_TEAMS.format(teams=teams))


def load(server, skills, calls, teams=1):
    server.python(_SKILLS.format(agents=AGENTS, skills=skills))
    share_out(server, teams)
    span = timedelta(days=DAYS)
    shape = {"agents": AGENTS, "skills": skills, "start": datetime.now(UTC) - span, "spacing": span / calls}
    server.python(_PARTITIONS.format(days=DAYS))
    for first in range(0, calls, BATCH):
        server.sql(CALLS, shape | {"first": first, "last": min(first + BATCH, calls) - 1})
    server.sql(HOLD)
    server.sql(
        "UPDATE agents_app_rollout SET started_at = now() - interval '1 day', percent_since = now() - interval '1 day'"
    )
    server.sql("VACUUM ANALYZE")
    recount(server)
    server.sql("VACUUM ANALYZE")


def forget_counts(server):
    """These calls are older than the rollups' horizon, so they are counted only once that is set back."""
    server.sql(
        "UPDATE agents_app_rolluphorizon SET call_id = '00000000-0000-0000-0000-000000000000';"
        "TRUNCATE agents_app_rollup, agents_app_total, agents_app_countedcall, agents_app_argumentmistake,"
        " agents_app_usage"
    )


def recount(server):
    """Have the worker count these calls."""
    forget_counts(server)
    ended = server.sql("SELECT count(*) FROM agents_app_call WHERE deadline IS NULL")[0]["count"]
    counted = "SELECT sum(ok + rejected + failed) FROM agents_app_rollup WHERE skill = '' AND seconds = 3600"
    wait_until(lambda: server.sql(counted)[0]["sum"] == ended, timeout=3600, interval=1)
