"""The call log, its statistics and its retention."""
