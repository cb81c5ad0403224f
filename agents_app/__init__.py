"""Who is served what, and what happened."""
