"""Reading, checking and keeping catalogues."""
