"""Cataclysmic variables among spectra."""
