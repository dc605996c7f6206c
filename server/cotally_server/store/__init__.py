"""The durable copy of every dataset. `docs/storage.md` describes its format."""
