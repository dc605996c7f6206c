"""Carries requests to the workers. It knows nothing of what they ask."""
