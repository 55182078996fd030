"""Timings beside other libraries. Without this file, an installed package named speed would be imported instead."""
