"""One table of forecasts, whatever its layout and wherever it comes from."""
