"""Purchase limits, for each player or for everyone."""
