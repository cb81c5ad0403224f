"""The ranker: one process for each machine, which holds the embedding model and the indexes.

Building an index takes seconds of CPU and the model takes memory, so neither belongs in a web worker.
Other processes import only `client` and `questions`.
"""
