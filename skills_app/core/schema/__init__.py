"""JSON Schema: judging a schema, checking a value against it, and explaining what is wrong."""
