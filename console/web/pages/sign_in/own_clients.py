"""The page that lists the MCP clients that act as a person, and the agents that are open to them.

It is the only page that someone without a console role can open.
"""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.agents.grants.selectors import own_grants
from agents_app.agents.sign_in import addresses, lifecycle, selectors
from console.shared.access import about, actor
from console.shared.snapshot import fresh_snapshot
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb, may


@about(Thing.OWN_SIGN_IN)
def own_clients(request: HttpRequest) -> HttpResponse:
    who, snapshot = actor(request), fresh_snapshot()
    sign_ins, grants = selectors.own_sign_ins(who), own_grants(who)
    if not sign_ins and not grants and not snapshot.has_agent_for_people:
        raise Http404
    open_agents = selectors.open_to(who, snapshot.agents).items()
    context = {
        "frame": "base.html" if may(who, Verb.READ, Thing.OWN_ACCOUNT) else "clients/frame.html",
        "sign_ins": sign_ins,
        "grants": grants,
        "agents": [(name, agent.description, addresses.of_agent(name)) for name, agent in open_agents],
    }
    return render(request, "clients/own.html", context)


@about(Thing.OWN_SIGN_IN, write=Verb.CHANGE)
@require_POST
def disconnect(request: HttpRequest, sign_in_id: int) -> HttpResponse:
    lifecycle.disconnect(actor(request), sign_in_id)
    messages.success(request, _("The client is disconnected."))
    return redirect("own-clients")


urlpatterns = [
    path("my-clients", own_clients, name="own-clients"),
    path("my-clients/<int:sign_in_id>/disconnect", disconnect, name="own-client-disconnect"),
]
