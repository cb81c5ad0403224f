"""The console's names for stored values."""

from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

ROLES = {
    "": _("No access"),
    "viewer": _("Viewer"),
    "approver": _("Approver"),
    "editor": _("Editor"),
    "owner": _("Owner"),
    "admin": _("Admin"),
}

TEAM_ROLES = {role: label for role, label in ROLES.items() if role not in ("", "admin")}
KINDS = {"query": _("Query"), "action": pgettext_lazy("kind of skill", "Action"), "reasoning": _("Reasoning")}

EXECUTORS = {
    "client": _("In the agent"),
    "http": "HTTP",
    "mcp": "MCP",
    "python": "Python",
    "prompt": _("Prompt"),
    "workflow": _("Workflow"),
    "instructions": _("Instructions"),
}

CONNECTION_KINDS = {"http": _("HTTP API"), "mcp": _("MCP server"), "openai": _("Model (OpenAI-compatible)")}

CONNECTION_AUTH = {
    "shared": _("The connection itself, with the same credentials for everyone"),
    "per_user": _("Each user, who signs in to the system once"),
    "forward": _("Each user, with a token that the application sends"),
}

# Each status of a call, with its label and the colour class of its badge.
STATUSES = {
    "ok": (_("OK"), "good"),
    "rejected": (_("Rejected"), "warn"),
    "needs_input": (_("Needs input"), ""),
    "awaiting_confirmation": (_("Awaiting confirmation"), "info"),
    "declined": (_("Declined"), ""),
    "ready": (_("Ready"), "info"),
    "running": (_("Running"), "info"),
    "failed": (_("Failed"), "bad"),
    "unknown": (_("Unknown"), "bad"),
}

PERIODS = {"1h": _("1 hour"), "24h": _("24 hours"), "7d": _("7 days"), "30d": _("30 days"), "1y": _("1 year")}
