"""Releasing a version: publishing, rolling back, rollouts and replays."""
