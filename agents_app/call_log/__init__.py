"""The log of calls. Pages and the API read it through `selectors`."""
