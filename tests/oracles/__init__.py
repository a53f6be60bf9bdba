"""Slow, obvious twins of latentia's routines. Nothing here imports latentia."""
