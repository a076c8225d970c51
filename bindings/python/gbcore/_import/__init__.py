"""Converts graphs and their features into datasets, within a memory budget."""
