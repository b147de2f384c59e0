"""The generators and their training, on plain arrays."""
