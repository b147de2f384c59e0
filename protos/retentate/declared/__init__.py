"""What the protos declare, as plain Python. `scripts/protos.py` writes the modules."""
