"""A full disk is named as the cause, and is not taken for a database that is away."""

import shutil
from types import SimpleNamespace

from agents_app import database

# A test cannot fill a disk, so a trigger raises the error that Postgres would.
FILL = """
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON agents_app_call FOR EACH ROW EXECUTE FUNCTION no_room();
    CREATE TRIGGER no_room BEFORE INSERT ON skills_app_auditrecord FOR EACH ROW EXECUTE FUNCTION no_room()
"""


def test_a_refusal_passes_on_what_postgres_says(start_server):
    server = start_server(subcommand="web")
    with server.api.make_agent() as agent:
        skill = server.api.make_skill(allowlist=["*"])
        server.sql(FILL)
        refusals = [server.api.post("/agents", json={"name": "b"}), agent.post("/calls", json={"skill": skill})]
        for refused in refusals:
            assert (refused.status_code, "disk is full" in refused.json()["error"]["message"]) == (503, True)
        server.sql("DROP FUNCTION no_room CASCADE")
        assert agent.call(skill)["status"] == "ready"


def test_an_embedded_postgres_that_has_stopped_is_explained_by_its_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(database, "settings", SimpleNamespace(EMBEDDED_DATABASE=True, HOME=tmp_path))
    usage = shutil.disk_usage(tmp_path)
    for free, cause in [(1 << 30, "cannot be reached"), (4096, "disk is full")]:
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert cause in database.away().message
