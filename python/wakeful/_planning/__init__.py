"""From issued rows to a plan: forecasts that add up, totals over a lead time, and overrides."""
