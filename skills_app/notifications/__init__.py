"""Telling people outside the console: webhooks, an outbox, and its delivery."""
