"""Hubverse folders: their configuration, forecasts and outcomes, and a round's ensemble."""
