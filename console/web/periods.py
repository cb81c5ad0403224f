"""The names of the periods that figures are shown for."""

from django.utils.translation import gettext_lazy as _

PERIODS = {"1h": _("1 hour"), "24h": _("24 hours"), "7d": _("7 days"), "30d": _("30 days"), "1y": _("1 year")}
