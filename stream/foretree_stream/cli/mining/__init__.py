"""What the commands `patterns` and `rules` share."""
