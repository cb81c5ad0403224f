"""The ranker: the process that holds the embedding model and the indexes. One serves each machine.

Building an index takes seconds of CPU and the model takes memory, so neither belongs in a web worker.
The launcher runs `server`. Other processes import only `client` and `questions`.
"""
