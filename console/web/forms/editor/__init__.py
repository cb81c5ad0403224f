"""The form that edits a skill's definition."""
