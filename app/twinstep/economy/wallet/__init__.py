"""Currencies, free and paid."""
