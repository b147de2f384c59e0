"""The physical model, its calibration, and the paper's networks."""
