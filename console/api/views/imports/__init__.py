"""Imports, exports, and planning and applying a folder."""
