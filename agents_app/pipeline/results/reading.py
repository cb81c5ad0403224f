"""Reading more of an earlier call: a page of its result, or one of its files. Whoever may look it up may read these."""

from typing import Any

from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.logged_calls.stored import StoredCall
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.results import attachments
from skills_app.core.calls.files import DOWNLOADS, FILE_ID, MAX_FILES, File
from skills_app.core.calls.paging import Page, Whole, page_of
from skills_app.core.calls.vocabulary import Caller, CallError, Status
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.executors.base import Failure, Output
from skills_app.offload import threads


async def read_file(call_id: str, number: int, caller: Caller) -> File:
    call = await stored.fetch_own(call_id, caller)
    file = await attachments.file_of(call.row["id"], number) if number <= MAX_FILES else None
    if file is None or file.kind not in DOWNLOADS:
        raise NotFound(Text("There is no such file. It may be past retention, or erased."))
    return file


async def read_page(call_id: str, caller: Caller, path: str, offset: int) -> tuple[Page, list[str]]:
    return await _page(await stored.fetch_own(call_id, caller), path, offset)


async def run_read_result(request: CallRequest, arguments: dict[str, Any]) -> Output:
    """A model reads only its own user's calls, and the playground only those that its operator made."""
    try:
        call = await stored.fetch_own(arguments["call_id"], request.caller, own_only=True)
        if request.channel.is_experiment and (not request.operator or call.row["operator"] != request.operator):
            raise stored.no_such_call()
        page, notes = await _page(call, arguments.get("path") or "", int(arguments.get("offset") or 0))
    except NotFound as refusal:
        raise _refused(refusal.message, "Send the values that the result's note gives.") from None
    return Output(page, notes=notes)


async def files_named_in(request: CallRequest, value: Any) -> dict[str, File]:
    """The earlier results' files whose ids are in these arguments, for a skill that uploads them."""
    files = {}
    named = await threads.by_size(request.caller.agent, value, _ids_in, value)
    for file_id in list(dict.fromkeys(named))[:MAX_FILES]:
        if file := await attachments.file_with_id(file_id, request):
            files[file_id] = file
    return files


def _ids_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [found for item in (value.values() if isinstance(value, dict) else value) for found in _ids_in(item)]
    return [value] if isinstance(value, str) and FILE_ID.fullmatch(value) else []


async def _page(call: StoredCall, path: str, offset: int) -> tuple[Page, list[str]]:
    answer = call.answer
    if answer.status is not Status.OK:
        raise NotFound(Text("This call has no result."))
    sealed = await attachments.sealed_whole(answer.call_id) if answer.truncated else None
    if answer.truncated and sealed is None:
        raise NotFound(Text("The rest of this result is no longer kept."))

    def read() -> tuple[Page, list[str]]:
        """Decrypt and page in one go. An agent uses one thread at a time, so it has only one whole result in memory."""
        whole = attachments.unseal_whole(sealed) if sealed else Whole(answer.result, None, 1_000_000)
        return page_of(whole, answer.call_id, path, offset)

    try:
        return await threads.in_thread(call.row["agent"], read)
    except LookupError:
        raise NotFound(Text("The result has no such part.")) from None


def _refused(message: str, action: str) -> Failure:
    return Failure(CallError("INVALID_ARGUMENTS", message, action), fault=False, status=Status.REJECTED)
