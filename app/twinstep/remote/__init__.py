"""Hands steps, jobs and messages to other services and programs."""
