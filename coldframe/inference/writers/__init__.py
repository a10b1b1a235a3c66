"""Results in the forms that other tools import. Each module registers its own."""
