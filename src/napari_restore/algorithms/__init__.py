"""The restoration methods."""
