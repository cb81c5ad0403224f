"""The “Go to” box: skills, agents and pages by name."""

from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse

from agents_app.models import Agent
from console.shared.access import about, actor
from console.web.display.navigation import menu
from console.web.responses import render
from skills_app.accounts.policy import Thing
from skills_app.core.values.jsontext import storable
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import find_skills


@about(Thing.SKILL)
def jump(request: HttpRequest) -> HttpResponse:
    text = storable(request.GET.get("q", "").strip())
    pages = [link for _title, links in menu(request) for link in links if text.lower() in str(link.label).lower()]
    found = [(link.url, link.icon, link.label, "") for link in pages]
    if text:
        closeness = Case(When(name__iexact=text, then=0), When(name__icontains=text, then=1), default=2)
        skills = (
            find_skills(actor(request), SkillFilter(q=text))
            .order_by(closeness, "name")
            .values_list("name", "shown__title")
        )
        agents = Agent.objects.filter(name__icontains=text).order_by("name").values_list("name", flat=True)
        found += [(reverse("skill", args=[name]), "skill", name, title) for name, title in skills[:8]]
        found += [(reverse("agent", args=[name]), "agent", name, "") for name in agents[:5]]
    return render(request, "components/jump.html", {"found": found})


urlpatterns = [path("go-to", jump, name="jump")]
