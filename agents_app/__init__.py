"""Who may call which version, and what happened."""
