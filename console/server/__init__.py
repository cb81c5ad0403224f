"""Running the product: its configuration, its processes, Postgres, backups and the secret key."""
