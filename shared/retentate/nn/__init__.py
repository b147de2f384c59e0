"""Small feed-forward networks and their trainers, in NumPy."""
