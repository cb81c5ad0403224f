"""Real servers and scripted downstream systems, for the tests and the benchmarks."""
