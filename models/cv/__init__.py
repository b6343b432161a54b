"""Cataclysmic variables."""
