"""Skills: the list, one skill's page, the editor and groups."""
