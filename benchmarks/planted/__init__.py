"""Five models, each as a 1.x original and a native port, with faults that a name switches on."""
