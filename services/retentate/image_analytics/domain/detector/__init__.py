"""The learned particle detector."""
