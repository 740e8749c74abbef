"""One view of layers and models over every generation of Keras."""
