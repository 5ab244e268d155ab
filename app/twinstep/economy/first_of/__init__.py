"""A price with alternatives, such as a ticket or else gems."""
