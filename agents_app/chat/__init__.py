"""The loop between a model and an agent's skills. The chat endpoint and the playground both run it."""
