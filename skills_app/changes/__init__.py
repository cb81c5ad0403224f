"""The transaction around every write, and the audit log that it keeps."""
