"""What every template can use."""

from typing import Any

from django.http import HttpRequest

from console.shared.access import can, sees_payloads
from console.web.display.navigation import menu


def shell(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    theme = request.COOKIES.get("theme")
    return {
        "theme": theme if theme in ("light", "dark") else "system",
        "navigation": lambda: menu(request),
        "can_edit": can(user, "editor"),
        "can_admin": can(user, "admin"),
        "sees_payloads": sees_payloads(user),
    }
