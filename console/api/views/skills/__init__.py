"""Skills, their versions, their groups, and advice on a definition."""
