"""Times as people write them, and the calendar: zones, periods, steps and horizons."""
