"""One comparison for each link of a step, between a recording and the run that follows it."""
