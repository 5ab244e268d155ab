"""Tells players, over their sockets, what has committed."""
