"""Looking after a whole store: its backups and its secret key."""
