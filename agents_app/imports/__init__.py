"""Bringing skills into the store and taking them out. The formats themselves are in `skills_app.importers`."""

from agents_app.imports.exporting import export_store
from agents_app.imports.items import Options
from agents_app.imports.running import listed_tools, run_import
from agents_app.imports.upstream import upstream_changes

__all__ = ["Options", "export_store", "listed_tools", "run_import", "upstream_changes"]
