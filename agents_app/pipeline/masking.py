"""What a call's redactor must know before anything about the call is logged. `rows` then applies it."""

from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.values import Place, Scope
from agents_app.snapshot import Snapshot
from agents_app.tools import Tool
from skills_app.core import jsontext
from skills_app.core.precheck import Precheck
from skills_app.core.redaction import Redactor


def redactor_for(
    snapshot: Snapshot, request: CallRequest, tool: Tool | None, scope: Scope | None, place: Place | None
) -> Redactor:
    """It knows the skill's `sensitive` paths and connections' secrets, and all that its workflow has hidden."""
    # A call that gets no version is masked by the paths of every version that others get.
    skill = snapshot.skills.get(request.skill)
    sensitive: list[str] = []
    secrets: list[str] = []
    for each in [tool] if tool else skill.tools if skill else []:
        sensitive += each.definition.sensitive
        for name in each.definition.connections:
            if endpoint := snapshot.connections.get(name):
                secrets += endpoint.secrets
    redactor = Redactor(sensitive + scope.sensitive if scope else sensitive, secrets)
    return redactor.also_hiding(place.workflow.redactor.known.values) if place else redactor


def learn_from_request(redactor: Redactor, request: CallRequest, checked: Precheck) -> Redactor:
    """Learn the hidden values in everything that the request brought, so that none is logged where it is repeated."""
    if request.caller.context:
        redactor = redactor.knowing(dict(request.caller.context))
    if checked.repairs or checked.status:  # The precheck may have dropped or replaced some of what was sent.
        redactor = redactor.knowing(jsontext.json_or_text(request.raw_arguments))
    return redactor.knowing(checked.arguments)
