"""What waits for a person: held calls and change requests."""
