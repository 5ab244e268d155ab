"""Apple, Google Play and Stripe: verifying what they say, and nothing else."""
