"""Imports, exports, and the folders that were applied from git."""
