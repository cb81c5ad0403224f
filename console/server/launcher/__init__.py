"""Starting and supervising the processes of `serve`, `web`, `worker` and `scheduler`."""
