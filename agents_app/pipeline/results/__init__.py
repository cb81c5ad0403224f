"""A call's result: the answer that the agent gets, and the files and cut parts that it can read later."""
