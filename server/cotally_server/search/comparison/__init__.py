"""Compare's search: its conditions, the copy that it grows them on, and their counts and tests."""
