"""Keeps a restore from bringing back access that was withdrawn, or data that was erased, after the backup was made."""

from dataclasses import dataclass

from agents_app.call_log.retention import erasure
from agents_app.models import Agent, AgentKey, ChangeRequest, Erasure
from agents_app.review.checkpoint import close, teams_with_review
from skills_app.models import AuditRecord, Membership, Role, SignOnGroup, Team, Token, User

_ROLES_BY_POWER = ("", *Role)
# What passwords, sessions and password links are checked against.
_SIGN_IN_FIELDS = ("password", "last_login", "deactivated_at", "link_made_at")


@dataclass(frozen=True)
class Withdrawals:
    agents: list[Agent]
    keys: list[AgentKey]
    users: list[User]
    roles: dict[tuple[str, str], str]
    """Each person's role, by user name and team. Roles in the default team are in `users`."""
    teams: list[Team]
    group_roles: list[SignOnGroup]
    removals: list[AuditRecord]
    """If the store lacks a row that the backup has, only the audit log tells whether someone removed it."""
    erasures: list[Erasure]
    reviewed_teams: set[str]

    @classmethod
    def of_present_store(cls) -> "Withdrawals":
        removals = AuditRecord.objects.filter(action__in=["key.revoke", "token.revoke", "user.delete"])
        return cls(
            list(Agent.objects.all()),
            list(AgentKey.objects.select_related("agent").order_by("id")),
            list(User.objects.all()),
            {
                (user, team): role
                for user, team, role in Membership.objects.values_list("user__username", "team", "role")
            },
            list(Team.objects.all()),
            list(SignOnGroup.objects.all()),
            list(removals.order_by("id")),
            list(Erasure.objects.all()),
            teams_with_review(),
        )

    def apply(self) -> list[Erasure]:
        """Take the same things away from the restored store. Returns the erasures that could not be repeated."""
        self._disable_agents()
        self._keep_agents_closed_to_people()
        self._keep_group_roles_restricted()
        self._keep_keys()
        self._keep_people_restricted()
        self._repeat_removals()
        self._keep_an_admin()
        unrepeated = erasure.repeat(self.erasures)
        Team.objects.filter(name__in=self.reviewed_teams).update(require_review=True)
        # A request that waits in the backup may have been declined since.
        close(ChangeRequest.objects.all(), ChangeRequest.STALE)
        return unrepeated

    def _disable_agents(self) -> None:
        for agent in Agent.objects.filter(name__in=[agent.name for agent in self.agents if not agent.settings.enabled]):
            agent.data["enabled"] = False
            agent.save(update_fields=["data"])

    def _keep_agents_closed_to_people(self) -> None:
        present = {(agent.name, agent.created_at): agent.settings for agent in self.agents}
        for agent in Agent.objects.all():
            then, now = agent.settings, present.get((agent.name, agent.created_at))
            if now and then.sign_in:
                # Keep the teams that both allow. An empty list allows everyone, so if no team is in both, sign-in is
                # switched off.
                teams = [name for name in then.sign_in_teams if name in (now.sign_in_teams or then.sign_in_teams)]
                agent.data["sign_in"] = now.sign_in and bool(teams or not then.sign_in_teams)
                agent.data["sign_in_teams"] = teams or then.sign_in_teams or now.sign_in_teams
                agent.save(update_fields=["data"])

    def _keep_group_roles_restricted(self) -> None:
        same_teams = {(team.name, team.created_at) for team in self.teams}
        present = {(row.team_id, row.group): row.role for row in self.group_roles}
        for row in SignOnGroup.objects.select_related("team"):
            if (row.team_id, row.team.created_at) in same_teams:
                row.role = min(row.role, present.get((row.team_id, row.group), ""), key=_ROLES_BY_POWER.index)
                if row.role:
                    row.save()
                else:
                    row.delete()

    def _keep_keys(self) -> None:
        """Keys that have ended stay ended. Newer keys are kept too, or a rotated agent would be left with none."""
        agents = {(agent.name, agent.created_at): agent for agent in Agent.objects.all()}
        for key in self.keys:
            if agent := agents.get((key.agent.name, key.agent.created_at)):
                restored, _ = AgentKey.objects.get_or_create({"agent": agent, "prefix": key.prefix}, digest=key.digest)
                ends = filter(None, [key.expires_at, restored.expires_at])
                restored.created_at, restored.expires_at = key.created_at, min(ends, default=None)
                restored.save()

    def _keep_people_restricted(self) -> None:
        for user in self.users:
            # Compare the date of joining too. In a backup of another store, the same name belongs to another person.
            if restored := User.objects.filter(username=user.username, date_joined=user.date_joined).first():
                restored.is_active &= user.is_active
                restored.role = min(restored.role, user.role, key=_ROLES_BY_POWER.index)
                for field in _SIGN_IN_FIELDS:
                    setattr(restored, field, getattr(user, field))
                restored.save()
                for membership in restored.memberships.all():
                    present = self.roles.get((user.username, membership.team_id), "")
                    if present:
                        membership.role = min(membership.role, present, key=_ROLES_BY_POWER.index)
                        membership.save()
                    elif user.role != Role.ADMIN:
                        membership.delete()

    def _repeat_removals(self) -> None:
        for record in self.removals:
            removed = record.before or {}
            if record.action == "key.revoke":
                keys = AgentKey.objects.filter(agent__name=record.target, prefix=removed["key"])
                keys.exclude(expires_at__lte=record.at).update(expires_at=record.at)
            elif record.action == "token.revoke":
                Token.objects.filter(user__username=record.target, prefix=removed["token"]).delete()
            else:
                User.objects.filter(username=record.target, date_joined__lt=record.at).delete()
            # Keep the audit record, so that a later restore repeats this removal too.
            details = {"actor": record.actor, "before": record.before, "after": record.after}
            AuditRecord.objects.get_or_create(details, at=record.at, action=record.action, target=record.target)

    def _keep_an_admin(self) -> None:
        """If all the backup's admins have left since, the present ones stay."""
        if User.objects.filter(role=Role.ADMIN, is_active=True).exists():
            return
        for user in self.users:
            if user.role == Role.ADMIN and user.is_active:
                kept = ("role", "is_active", "email", "date_joined", *_SIGN_IN_FIELDS)
                User.objects.update_or_create({field: getattr(user, field) for field in kept}, username=user.username)
