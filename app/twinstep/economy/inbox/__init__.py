"""Gifts, and whatever did not fit."""
