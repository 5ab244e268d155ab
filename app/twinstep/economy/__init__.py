"""The game's mechanics, one folder each, and what they share."""
