"""The log of calls: writing it, reading it, counting it, and removing old calls from it."""
