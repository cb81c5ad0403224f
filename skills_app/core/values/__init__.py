"""Small helpers for JSON, text and typed input."""
