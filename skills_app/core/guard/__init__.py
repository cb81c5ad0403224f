"""The statistics that decide whether a rollout is doing harm."""
