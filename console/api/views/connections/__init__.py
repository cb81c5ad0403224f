"""Connections, and the accounts that users connect to them."""
