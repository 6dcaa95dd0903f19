"""Signs that a feed, an outcome or the calibration has broken. They never change a forecast."""
