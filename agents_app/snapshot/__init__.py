"""Each worker's copy of the store, and the resolver that decides which version a caller gets."""
