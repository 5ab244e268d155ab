"""Orders paid in real money."""
