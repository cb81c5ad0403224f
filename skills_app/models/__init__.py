from skills_app.models.audit import AuditRecord
from skills_app.models.connections import Connection
from skills_app.models.embeddings import Embedding
from skills_app.models.groups import Group
from skills_app.models.notifications import Delivery, Webhook
from skills_app.models.people import Role, Token, User
from skills_app.models.sign_on_groups import RoleFromGroups, SignOnGroup
from skills_app.models.skills import Bundle, BundleFile, Skill, Version
from skills_app.models.store import Store
from skills_app.models.teams import Membership, Team

__all__ = [
    "AuditRecord",
    "Bundle",
    "BundleFile",
    "Connection",
    "Delivery",
    "Embedding",
    "Group",
    "Membership",
    "Role",
    "RoleFromGroups",
    "SignOnGroup",
    "Skill",
    "Store",
    "Team",
    "Token",
    "User",
    "Version",
    "Webhook",
]
