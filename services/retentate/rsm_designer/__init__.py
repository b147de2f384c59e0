"""rsm-designer: designs of experiments, and response surfaces."""
