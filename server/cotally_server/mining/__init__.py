"""Searches for itemsets and rules. It knows arrays only."""
