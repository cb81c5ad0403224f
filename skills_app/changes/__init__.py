"""How the store is changed: the transaction around every write, change sets, and the audit log."""
