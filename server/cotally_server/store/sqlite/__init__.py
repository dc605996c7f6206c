"""The store as one SQLite file, which one server has to itself."""
