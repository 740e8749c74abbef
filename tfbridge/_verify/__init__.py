"""Records how a script trains, and compares two recordings."""
