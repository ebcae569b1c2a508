"""Finds, builds and hands out lessons."""
