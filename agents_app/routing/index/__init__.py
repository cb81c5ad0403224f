"""The index that scores skills for a message. It takes plain data, and never touches the database."""
