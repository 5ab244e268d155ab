"""Products that are sold in stages."""
