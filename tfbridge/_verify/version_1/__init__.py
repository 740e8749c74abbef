"""The comparison with a trace of format 1, which holds too little to compare link by link."""
