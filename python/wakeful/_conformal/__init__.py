"""Conformal prediction: the models and their results."""
