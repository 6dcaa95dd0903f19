"""From sheets and options to two frames, of forecasts and of outcomes, whatever the layout."""
