"""Study files, search spaces and presets."""
