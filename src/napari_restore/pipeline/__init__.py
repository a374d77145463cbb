"""What every method goes through: axes, intensity, missing pixels, tiles and threads."""
