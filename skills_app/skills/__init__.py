"""Stored skills: their versions, bundled files and groups, and lint that needs the store."""
