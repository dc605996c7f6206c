"""Reaching a server: addresses, retries, and calls of any size as requests that fit."""
