"""The live skills as files, with the connections that they need and none of their secrets."""

from collections import defaultdict

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections.selectors import find_connections
from skills_app.files.config import _CONNECTION_FIELDS as CONNECTION_FIELDS
from skills_app.files.export import Exported, export_files
from skills_app.files.found import Files
from skills_app.models import BundleFile
from skills_app.skills.selectors import visible_skills


def export_store(actor: Actor) -> Files:
    policy.require(actor, Verb.READ, Thing.IMPORT)
    teams = policy.teams_where(actor, Verb.READ, Thing.IMPORT)
    published = visible_skills(actor).filter(team__in=teams, archived=False, live__isnull=False)
    skills = list(published.select_related("shown").order_by("name"))
    bundles: dict[str | None, Files] = defaultdict(dict)
    for file in BundleFile.objects.filter(bundle__in={skill.current.bundle_id for skill in skills}).order_by("path"):
        bundles[file.bundle_id][file.path] = file.read()
    needed = {name for skill in skills for name in skill.current.connections}
    connections = {
        connection.name: {field: value for field in CONNECTION_FIELDS if (value := getattr(connection, field))}
        for connection in find_connections(actor).filter(name__in=needed)
    }
    exported = [
        Exported(version.definition, bundles[version.bundle_id], version.label, skill.enabled, skill.allowlist)
        for skill, version in ((skill, skill.current) for skill in skills)
    ]
    return export_files(exported, {"connections": connections})
