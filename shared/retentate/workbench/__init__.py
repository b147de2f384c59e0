"""The browser workbench. It is one more client, and has no science of its own."""
