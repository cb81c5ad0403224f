"""Bringing skills into the store and taking them out. The formats themselves are in `skills_app.files`."""

from agents_app.sync.exporting import export_store
from agents_app.sync.items import Options
from agents_app.sync.running import listed_tools, run_import
from agents_app.sync.upstream import upstream_changes

__all__ = ["Options", "export_store", "listed_tools", "run_import", "upstream_changes"]
