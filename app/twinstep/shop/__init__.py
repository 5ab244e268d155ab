"""Turns requests into plans, and says what a player is offered."""
