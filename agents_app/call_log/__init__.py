"""The log of calls: writing it (`writer`), reading it (`calls`), counting it (`rollups`), and removing from it."""
