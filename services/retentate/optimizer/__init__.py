"""optimizer: searches any model for the best settings."""
