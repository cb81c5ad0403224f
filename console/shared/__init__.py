"""What the pages, the management API and the runtime API share, since they never import each other."""
