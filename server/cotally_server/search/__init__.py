"""Runs a search on all the workers, each on a copy of the transactions."""
