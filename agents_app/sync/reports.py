"""A plan as plain data: what the command prints, the API answers and the preview keeps."""

from collections.abc import Callable
from typing import Any

from agents_app.models.imports import Import
from agents_app.sync.items import Item, Plan
from agents_app.sync.planning import may_be_query
from skills_app.core.text import Text, shortened
from skills_app.models import Skill
from skills_app.skills.drafts import Draft
from skills_app.skills.version_writes import AddVersion

Report = dict[str, Any]

OUTCOMES = ("created", "updated", "unchanged")
CUT_SHORT = Text("The import was cut short. What arrived is kept; import the file again for the rest.")


def report_of(plan: Plan) -> Report:
    notes = [(item.found.source, reason) for item in plan.items for reason in item.found.warnings]
    return {
        **{outcome: [item.name for item in plan.items if item.outcome == outcome] for outcome in OUTCOMES},
        "published": [item.name for item in plan.items if item.publish],
        "held_back": plan.held_back,
        "waiting": plan.waiting,
        "change_request": plan.change_request and {"id": plan.change_request},
        "skipped": [note._asdict() for note in plan.reading.skipped],
        "warnings": [{"source": source, "reason": reason} for source, reason in [*plan.reading.warnings, *notes]],
        "agents": plan.agents,
        "connections": [settings["name"] for settings in plan.connections],
        "skills": [_summary(item) for item in plan.items if item.draft or item.publish],
    }


def packed(value: Any) -> Any:
    """Prepare a value for storing. Each message keeps its template, so that it can be translated when it is read."""
    if isinstance(value, Text):
        return {"(text)": value.template, "values": packed(value.values)}
    if isinstance(value, dict):
        return {key: packed(item) for key, item in value.items()}
    return [packed(item) for item in value] if isinstance(value, list) else value


def unpacked(value: Any) -> Any:
    if isinstance(value, dict) and "(text)" in value:
        return Text(value["(text)"], **unpacked(value["values"]))
    if isinstance(value, dict):
        return {key: unpacked(item) for key, item in value.items()}
    return [unpacked(item) for item in value] if isinstance(value, list) else value


def with_notes(report: Report, convert: Callable[[Any], Any]) -> Report:
    """Convert only `skipped` and `warnings`. The rest is users' data, which must never be mistaken for a message."""
    return report | {key: convert(report[key]) for key in ("skipped", "warnings")}


def stored_report(job: Import) -> Report | None:
    """The report of a preview or of a finished import."""
    return with_notes(job.report, unpacked) if job.report and job.status in (Import.PREVIEWED, Import.DONE) else None


def _summary(item: Item) -> dict[str, Any]:
    assert item.proposal is not None
    definition, executor = item.proposal.definition, item.proposal.definition.executor
    return {
        "name": item.name,
        "source": item.found.source,
        "outcome": item.outcome,
        "version": item.version.number if item.version else None,
        "replaces": item.serving,
        "description": shortened(definition.description, 300),
        "kind": definition.kind,
        "executor": executor.type,
        "request": f"{executor.method} {executor.path}" if executor.type == "http" else "",
        "may_be_query": may_be_query(definition),
        "allowlist": item.skill.allowlist if item.skill else item.found.allowlist or [],
        "changes": _changes(item.proposal, item.skill) if item.skill else [],
    }


def _changes(proposal: Draft, skill: Skill) -> list[dict[str, Any]]:
    return [change._asdict() for change in AddVersion.of(proposal).diff({skill.name: skill})]
