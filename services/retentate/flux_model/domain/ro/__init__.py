"""RO and NF plants: normalisation, triggers and likely causes."""
