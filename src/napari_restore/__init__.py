"""Restore microscopy and medical images."""
