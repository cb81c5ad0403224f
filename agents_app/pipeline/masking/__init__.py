"""Keeping sensitive values out of the log. The masker itself is in `skills_app/core/masking`."""
