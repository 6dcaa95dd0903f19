"""What users pass in, as arrays and codes."""
