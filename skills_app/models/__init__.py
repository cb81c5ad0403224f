import importlib
import pkgutil

from skills_app.models.audit import AuditRecord
from skills_app.models.connections import Connection
from skills_app.models.people import Role, Token, User
from skills_app.models.skills import Bundle, BundleFile, Skill, Version
from skills_app.models.store import Store

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["AuditRecord", "Bundle", "BundleFile", "Connection", "Role", "Skill", "Store", "Token", "User", "Version"]
