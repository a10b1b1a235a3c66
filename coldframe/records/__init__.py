"""What writers and readers of records agree on: keys, label maps and class tables."""
