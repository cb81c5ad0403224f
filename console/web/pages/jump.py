"""The “Go to” box: skills, agents and pages by name."""

from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse

from agents_app.agents.selectors import agent_names
from console.shared.access import about, actor
from console.web.display.navigation import menu
from console.web.responses import render
from skills_app.accounts.policy import Thing
from skills_app.skills.selectors import best_matches
from skills_app.skills.sharing import as_shared, find_shared


@about(Thing.SKILL)
def jump(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    pages = [link for _title, links in menu(request) for link in links if text.lower() in str(link.label).lower()]
    found = [(link.url, link.icon, link.label, "") for link in pages]
    if text:
        skills, agents = best_matches(actor(request), text, 8), agent_names(actor(request), text)[:5]
        skills += [(row.name, as_shared(row).definition["title"]) for row in find_shared(actor(request), text)[:4]]
        found += [(reverse("skill", args=[name]), "skill", name, title) for name, title in skills]
        found += [(reverse("agent", args=[name]), "agent", name, "") for name in agents]
    return render(request, "components/jump.html", {"found": found})


urlpatterns = [path("go-to", jump, name="jump")]
