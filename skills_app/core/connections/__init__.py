"""Connections and webhooks as plain values."""
