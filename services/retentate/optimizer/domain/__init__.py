"""Goals and search, over any function from settings to outputs."""
