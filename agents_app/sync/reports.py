"""A plan as plain data: what the command prints, the API answers and the preview keeps."""

import hashlib
from collections.abc import Callable
from typing import Any

from agents_app.sync.items import Item, Plan
from agents_app.sync.planning import may_be_query
from skills_app.core.definition.diff import changed_fields
from skills_app.core.text import Text, shortened
from skills_app.skills.bundles import Files

Report = dict[str, Any]

OUTCOMES = ("created", "updated", "unchanged")
_MAX_SHOWN_FILE = 100_000


def report_of(plan: Plan) -> Report:
    notes = [(item.found.source, reason) for item in plan.items for reason in item.found.warnings]
    return {
        **{outcome: [item.name for item in plan.items if item.outcome == outcome] for outcome in OUTCOMES},
        "published": [item.name for item in plan.items if item.publish],
        "held_back": plan.held_back,
        "skipped": [note._asdict() for note in plan.reading.skipped],
        "warnings": [{"source": source, "reason": reason} for source, reason in [*plan.reading.warnings, *notes]],
        "agents": plan.agents,
        "connections": [settings["name"] for settings in plan.connections],
        "skills": [_summary(item) for item in plan.items if item.draft or item.publish],
    }


def packed(value: Any) -> Any:
    """Messages as JSON that keeps their templates, since the reader's language is not known yet."""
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
    """Only the notes hold messages. The rest holds users' data, which is never taken for one."""
    return report | {key: convert(report[key]) for key in ("skipped", "warnings")}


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
        "changes": _changes(item) if item.skill else [],
    }


def _changes(item: Item) -> list[dict[str, Any]]:
    assert item.proposal is not None and item.skill is not None
    before = item.before
    after = item.proposal.definition.data() | {"label": item.proposal.label or before["label"]}
    if isinstance(files := item.proposal.files, Files):
        bundle = item.skill.current.bundle
        before = before | {f"file {path}": _shown(code) for path, code in (bundle.contents() if bundle else {}).items()}
        after |= {f"file {path}": _shown(content) for path, content in files.contents.items()}
    return [difference._asdict() for difference in changed_fields(before, after)]


def _shown(content: bytes) -> str:
    if len(content) > _MAX_SHOWN_FILE or b"\0" in content:
        return f"{len(content):,} bytes, sha256 {hashlib.sha256(content).hexdigest()[:12]}"
    return content.decode(errors="replace")
