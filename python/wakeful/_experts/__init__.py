"""Prediction with expert advice: the models and their results."""
