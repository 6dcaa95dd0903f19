"""What a run of a combiner leaves, and the figures that follow from it."""
