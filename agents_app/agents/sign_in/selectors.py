"""Reading a person's own sign-ins, and the agents that are open to them."""

from collections.abc import Mapping

from agents_app.agents.settings import AgentSettings
from agents_app.agents.sign_in import lookup
from agents_app.models import SignIn
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.models import User


def own_sign_ins(actor: Actor) -> list[SignIn]:
    """Those that have not ended, newest first. Each has `works`, which is false while its agent is closed to them."""
    sign_ins = list(policy.visible_to(actor, lookup.unended().order_by("-id")))
    open_now = open_to(actor, {each.agent.name: each.agent.settings for each in sign_ins})
    for each in sign_ins:
        each.works = each.agent.name in open_now  # type: ignore[attr-defined]
    return sign_ins


def open_to(actor: Actor, agents: Mapping[str, AgentSettings]) -> dict[str, AgentSettings]:
    """Those of these agents that the person may sign in to, in order of name."""
    policy.require(actor, Verb.READ, Thing.OWN_SIGN_IN)
    person = User.objects.get(username=actor.name)
    return {name: agents[name] for name in sorted(agents) if lookup.is_open_to(agents[name], person)}
