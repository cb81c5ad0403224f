"""Celery tasks. Each is safe to run twice at once."""
