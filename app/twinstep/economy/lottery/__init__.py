"""Lotteries, by rate or from a box."""
