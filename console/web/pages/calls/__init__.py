"""The call log, one call's page, and retention."""
