"""Running a skill's own Python code in child processes."""
