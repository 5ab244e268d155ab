"""Checks a deployment from outside, and says how to mend what is wrong."""
