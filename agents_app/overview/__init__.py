"""The overview page's summary of the whole store."""
