"""Index and ranking. Skills and past messages come in as plain data; nothing here touches the database."""
