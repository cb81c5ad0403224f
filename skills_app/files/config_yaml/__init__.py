"""config.yaml, which holds the settings that go with a folder of skills."""
