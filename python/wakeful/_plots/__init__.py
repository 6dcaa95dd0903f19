"""Pictures of results. Importing any of these loads matplotlib."""
