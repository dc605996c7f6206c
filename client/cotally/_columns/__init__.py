"""Rows as flat arrays: their packed form on the wire, and their ways out to Python."""
