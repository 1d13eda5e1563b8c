"""The model file, and export to other tools."""
