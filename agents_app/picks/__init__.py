"""Who was offered each version, and who of them called it."""
