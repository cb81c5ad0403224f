"""One team's data, with a marked row in every table.

Every thing has the same name and the same id, so any address can be filled in without knowing what it is about.
"""

from datetime import timedelta

from django.apps import apps
from django.contrib.postgres.fields import ArrayField
from django.db import connection, models, transaction
from django.utils import timezone

from agents_app.call_log.ids import first_id
from agents_app.call_log.statistics.rollups import roll_up
from agents_app.models import Call
from skills_app import encryption
from skills_app.changes.transaction import start_epoch
from skills_app.core.statistics.latency import EDGES_MS
from skills_app.models.fields import JSONText
from tests.harness.clients import expect

MARK = "zq"
NAME, DATA = f"{MARK}name", f"{MARK}data"
"""An answer may repeat a name that its request gave. It may never hold the data."""
ID, UUID = 987_654_321, first_id(timezone.now())

# These hold only counters, clocks and digests for the whole install.
OF_NO_TEAM = {"Store", "Heartbeat", "RollupHorizon", "KeyCheck", "Embedding", "Submission"}
NAMING_FIELDS = {"name", "skill", "agent", "connection", "team", "username", "target", "expected", "original"}
# Where the pages need more than any text or number.
VALUES = {
    "Rollout": {"percent": 50, "users": [DATA]},
    "Delivery": {"event": "skill.recovered", "data": {"skill": DATA}},
    "Import": {"status": "failed", "options": {}},
    "Folder": {"teams": [NAME], "marks": {}, "sealed_config": encryption.seal(f"# {DATA}")},
    "Managed": {"kind": "skill", "values": {"allowlist": [DATA]}},
    "Origin": {"offered": True, "digests": {}},
    "Evaluation": {"verdict": "", "connection": ""},
    "Trial": {"outcome": "lost"},
    "Replay": {"verdict": "", "claimed_until": timezone.now() + timedelta(days=1)},
    "Improvement": {"status": "cancelled", "outcome": ""},
    "ReplayedCall": {"outcome": "broken"},
    "TemporarySkill": {"data": {"name": "temporary", "description": DATA}},
    "Audience": {"key": DATA},
    "ArgumentMistake": {"version": 1},
    "Upstream": {"tools": [DATA]},
    "Attachment": {"number": 2},
    "ConnectionRate": {"calls": {}},
}


def tables():
    ours = ("skills_app", "agents_app", "console")
    return [model for app in ours for model in apps.get_app_config(app).get_models()]


def rows_as_text(model):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT t::text FROM {model._meta.db_table} t")
        return {row for (row,) in cursor}


def is_marked(row):
    return MARK + "name" in row or DATA in row or str(ID) in row or str(UUID) in row


def unmarked_tables():
    judged = (model for model in tables() if model.__name__ not in OF_NO_TEAM)
    return [model for model in judged if not any(map(is_marked, rows_as_text(model)))]


def seed(admin, team):
    """What must be valid is made through the API. Every other table gets a row made from its fields.

    Those rows are returned. The server's jobs could not work with them, so they must be deleted afterwards.
    """
    api, url = team.api, f"https://{DATA}.example/{DATA}"
    expect(admin.post("/users", json={"name": NAME, "role": "", "email": f"{DATA}@example.com"}), 201)
    expect(api.put(f"/teams/{NAME}/members/{NAME}", json={"role": "editor"}))
    api.make_connection(url, name=NAME)
    expect(api.post("/webhooks", json={"name": NAME, "url": url, "events": []}), 201)
    expect(api.put(f"/groups/{NAME}", json={"description": DATA, "keywords": [DATA]}))
    executor = {"type": "http", "connection": NAME, "method": "POST", "path": f"/{DATA}"}
    described = {"description": DATA, "title": DATA, "group": NAME, "parameters": {"text": {"type": "string"}}}
    with api.make_agent(NAME) as agent:
        expect(api.patch(f"/agents/{NAME}", json={"description": DATA}))
        api.make_skill(name=NAME, executor=executor, allowlist=["*"], confirm_by="operator", **described)
        expect(api.post(f"/skills/{NAME}/versions", json={"description": f"{DATA} again", "note": DATA}), 201)
        said = {"message": DATA, "user": DATA, "conversation": NAME}
        held = agent.call(NAME, {"text": DATA}, **said)
        assert agent.call(NAME, {"text": [DATA], DATA: 1}, **said)["status"] == "rejected"
    assert held["status"] == "awaiting_confirmation"
    call = Call.objects.get(id=held["call_id"])
    Call.objects.filter(id=call.id).update(id=UUID, confirmation=call.confirmation | {"call_id": str(UUID)})
    roll_up()
    made = {}
    apps.get_model("agents_app.AgentKey").objects.filter(agent__name=NAME).update(id=ID)
    apps.get_model("skills_app.AuditRecord").objects.create(id=ID, actor=DATA, action="skill.update", skill=NAME)
    for model in unmarked_tables():
        _marked_row(model, made)
    start_epoch()
    return [row for model, row in made.items() if not _seeded_row(model)]


def _marked_row(model, made):
    if model not in made:
        made[model] = _seeded_row(model) or _new_row(model, made)
    return made[model]


def _seeded_row(model):
    by_name = {"Version": {"skill__name": NAME, "number": 2}, "User": {"username": NAME}, "Call": {"id": UUID}}
    by_name |= {name: {"name": NAME} for name in ("Team", "Skill", "Agent", "Connection", "Webhook")}
    return model.objects.get(**by_name[model.__name__]) if model.__name__ in by_name else None


def _new_row(model, made):
    values = {field.name: _value(field, made) for field in model._meta.concrete_fields if _needs_value(field)}
    try:
        with transaction.atomic():
            return model.objects.create(**values | VALUES.get(model.__name__, {}))
    except Exception as error:
        raise AssertionError(f"No marked row could be made for {model.__name__}. Add its values to VALUES.") from error


def _needs_value(field):
    if field.primary_key or field.name == "team" or (field.is_relation and field.related_model.__name__ == "User"):
        return True
    return not (field.null or field.has_default() or field.has_db_default())


def _value(field, made):
    if field.is_relation:
        return _marked_row(field.related_model, made)
    if isinstance(field, ArrayField):
        return [0] * len(EDGES_MS) if field.name == "latency" else []
    if isinstance(field, models.TextField | models.CharField):
        return NAME if field.name in NAMING_FIELDS else DATA
    by_type = {
        models.AutoField: ID,
        models.IntegerField: 1,
        models.FloatField: 1,
        models.BooleanField: False,
        models.UUIDField: UUID,
        models.DateTimeField: timezone.now() + timedelta(hours=1),
        models.BinaryField: DATA.encode(),
        models.JSONField: {DATA: DATA},
        JSONText: {DATA: DATA},
    }
    return next(value for kind, value in by_type.items() if isinstance(field, kind))
