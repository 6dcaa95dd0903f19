"""Slow and literal, from the definitions. It imports neither wakeful nor numpy."""
