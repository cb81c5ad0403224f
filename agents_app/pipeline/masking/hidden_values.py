"""Builds a call's masker from all the values that must stay out of the log. `rows.py` then applies it."""

from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.values import Place, Scope
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.precheck import Precheck
from skills_app.core.calls.vocabulary import Channel
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext


def masker_for(
    snapshot: Snapshot, request: CallRequest, tool: Tool | None, scope: Scope | None, place: Place | None
) -> Masker:
    """A masker for the skill's `sensitive` paths, its connections' secrets, and what its workflow has hidden so far."""
    if not tool or not tool.version_id or scope or place or request.channel is Channel.REPLAY:
        return _new_masker(snapshot, request, tool, scope, place)
    if (masker := snapshot.maskers.get(tool.version_id)) is None:
        masker = snapshot.maskers[tool.version_id] = _new_masker(snapshot, request, tool, None, None)
    return masker


def _new_masker(
    snapshot: Snapshot, request: CallRequest, tool: Tool | None, scope: Scope | None, place: Place | None
) -> Masker:
    # If this caller gets no version, use the `sensitive` paths of every version that is served to others.
    skill = snapshot.skills.get(request.skill)
    sensitive: list[str] = []
    secrets: list[str] = []
    short_secrets: list[str] = []
    for each in [tool] if tool else skill.tools if skill else []:
        sensitive += each.definition.sensitive
        for name in each.definition.connections:
            if connection := snapshot.connections.get(name):
                secrets += connection.secrets
                short_secrets += connection.short_secrets
    if skill and request.channel is Channel.REPLAY:  # A draft must not reveal what the served versions hide.
        sensitive += [path for served in skill.tools for path in served.definition.sensitive]
    masker = Masker(sensitive + scope.sensitive if scope else sensitive, secrets)
    if short_secrets:
        masker = masker.also_hiding(short_secrets)
    return masker.also_hiding(place.workflow.masker.known.values) if place else masker


def learn_from_request(masker: Masker, request: CallRequest, checked: Precheck) -> tuple[Masker, bool]:
    """Collect the sensitive values in the request, so that they are also masked wherever else they turn up.

    Also returns whether the checked arguments held nothing to mask.
    """
    if request.caller.context:
        masker = masker.knowing(dict(request.caller.context))
    if request.caller.credentials:
        masker = masker.also_hiding(request.caller.credentials.values())
    if checked.repairs or checked.status:  # The precheck may have dropped or replaced some of what was sent.
        masker = masker.knowing(jsontext.json_or_text(request.raw_arguments, jsontext.MAX_SENT_VALUES))
    learned = masker.knowing(checked.arguments)
    return learned, learned is masker
