"""Reading a skill's SKILL.md is a call of that skill, so it is limited, logged and counted like any other."""

from agents_app import background
from agents_app.pipeline import run
from agents_app.pipeline.request import CallRequest
from agents_app.snapshot import folders
from agents_app.snapshot.folders import Folder
from agents_app.snapshot.refresh import snapshots
from skills_app.core.calls.trace_context import Trace
from skills_app.core.calls.vocabulary import Caller, Channel, Status
from skills_app.core.errors import Conflict, NotFound
from skills_app.core.text import Text


async def find_folder(caller: Caller, name: str) -> Folder:
    """Find the caller's version in a fresh snapshot, so that one that was switched off or rolled back is not served."""
    tool = await folders.offered_as(await snapshots.fresh_for(caller), caller, name)
    if tool is None:
        raise NotFound(Text("This agent has no skill folder called {name}.", name=name))
    return await folders.folder(name, tool)


async def count_read(caller: Caller, folder: Folder, trace: Trace) -> None:
    request = CallRequest(caller, folder.skill, channel=Channel.SKILL_MD, trace=trace)
    answer = await background.calls.shielded(run.call(request))
    if answer.status is not Status.OK or answer.version != folder.version:
        raise Conflict(answer.error.message if answer.error else Text("The skill changed just now. Read it again."))
