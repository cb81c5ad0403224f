"""The commands that work on a remote server as well as on the local store. Nothing here imports Django."""
