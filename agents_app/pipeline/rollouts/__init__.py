"""What calls do for a rollout or a new version: rescuing its failures, and giving the guard its evidence."""
