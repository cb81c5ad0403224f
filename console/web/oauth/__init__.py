"""The OAuth server at which people sign in to an agent. It is loaded when it is first used."""
