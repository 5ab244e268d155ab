"""Purchase limits."""
