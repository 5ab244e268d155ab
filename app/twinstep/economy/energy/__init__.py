"""Energy, which refills with time."""
