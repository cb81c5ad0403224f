"""A skill as a folder of files: SKILL.md, schema.json, executor.py and a workflow's steps."""
