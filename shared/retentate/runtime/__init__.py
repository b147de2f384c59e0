"""What every service stands on: the gRPC host, stored items, operations and workers."""
