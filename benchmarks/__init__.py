"""Simulations and timings. Without this file, an installed package of the same name would be imported instead."""
