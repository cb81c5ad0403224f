"""The rules of one call: its rollout bucket, its precheck, its states, and clipping its result."""
