"""The systems that skills reach: editing and testing a connection, and its clients."""
