"""Variables, layers and optimizers: what 1.x made while it built the graph, a port makes once."""
