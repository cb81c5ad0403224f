"""The database: the embedded server, migrating it, and using it as Celery's broker."""
