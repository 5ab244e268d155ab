"""Passes, which last so many days, and the requirements that test a pass or an item."""
