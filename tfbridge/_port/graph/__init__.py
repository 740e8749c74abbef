"""Which statements build the graph, and the functions that they become."""
