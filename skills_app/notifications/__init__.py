"""Telling people outside the console: webhooks, an outbox, and its delivery."""

from skills_app.notifications.outbox import EVENTS, notify

__all__ = ["EVENTS", "notify"]
