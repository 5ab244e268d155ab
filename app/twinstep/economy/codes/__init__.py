"""Promo codes: single-use or shared, each of which gives a product."""
