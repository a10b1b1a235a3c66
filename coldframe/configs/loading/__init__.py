"""From a recipe, YAML files and overrides to a checked config."""
