"""Embedded Postgres and the processes of `serve`."""
