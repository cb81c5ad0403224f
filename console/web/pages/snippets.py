"""The ready snippets on an agent's page."""

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.urls import path

from agents_app.agents import get_agent
from agents_app.live import snapshots
from console.access import allow
from console.snippets import KEY, snippets
from console.web.responses import render


@allow(read="viewer")
def agent_snippets(request: HttpRequest, name: str) -> HttpResponse:
    agent = get_agent(name)
    code = snippets(async_to_sync(snapshots.fresh)(), agent.name)
    return render(request, "playground/snippets.html", {"agent": agent, "code": code, "key": KEY})


urlpatterns = [path("agents/<name>/snippets", agent_snippets, name="agent-snippets")]
