"""The calls that read, one to a file."""
