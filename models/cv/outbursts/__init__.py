"""Cataclysmic variables among light curves, by their outbursts."""
