"""UF, MF and MBR plants: states, cycles, cleanings, forecasts and step tests."""
