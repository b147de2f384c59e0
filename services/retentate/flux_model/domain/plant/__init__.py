"""Operation at constant flux: cycles, trends and step tests."""
