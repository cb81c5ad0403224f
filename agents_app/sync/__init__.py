"""Importing and exporting skills. The readers and writers of the file formats are in `skills_app.files`."""

from agents_app.sync.exporting import export_store
from agents_app.sync.items import Options
from agents_app.sync.running import listed_tools, run_import

__all__ = ["Options", "export_store", "listed_tools", "run_import"]
