"""A second pair of eyes: which writes wait, the requests that hold them, and deciding those."""
