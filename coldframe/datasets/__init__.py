"""From annotation files to records, and generated demo data."""
