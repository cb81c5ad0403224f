"""Running a skill as an HTTP request."""
