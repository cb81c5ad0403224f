"""What exists, and who may touch it."""
