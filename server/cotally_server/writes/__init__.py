"""The calls that write, and the order in which they reach the store and the workers."""
