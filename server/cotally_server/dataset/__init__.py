"""Datasets as the front process holds them, and the snapshots that reads take."""
