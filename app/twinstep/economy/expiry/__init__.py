"""Free currency that expires."""
