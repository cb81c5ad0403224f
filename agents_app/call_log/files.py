"""Reading a logged call's files as an actor. They are payloads, like its result."""

from uuid import UUID

from django.db.models import QuerySet

from agents_app.call_log.selectors import get_call
from agents_app.models import Attachment, Call
from skills_app import encryption
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, may, require
from skills_app.core.calls.files import DOWNLOADS
from skills_app.core.errors import Forbidden, NotFound
from skills_app.core.text import Text


def listed(actor: Actor, call: Call) -> list[Attachment]:
    """The call's files, without their content. Someone who may not read payloads gets none."""
    return list(_files(call).defer("content", "facts")) if may(actor, Verb.READ_PAYLOADS, call) else []


def read(actor: Actor, call_id: UUID | str, number: int) -> tuple[Attachment, bytes]:
    call = get_call(actor, call_id)
    require(actor, Verb.READ_PAYLOADS, call)
    file = _files(call).filter(number=number).first()
    if file is None:
        raise NotFound(Text("There is no such file. It may be past retention, or erased."))
    if file.private:
        raise Forbidden(Text("This file may hold values that the log masks, so only its agent can open it."))
    return file, encryption.unseal_bytes(bytes(file.content))


def _files(call: Call) -> QuerySet[Attachment]:
    return Attachment.objects.filter(call=call.id, number__gt=0, kind__in=DOWNLOADS).order_by("number")
