"""Opens saved files and checkpoints, as objects of the classes that saved them."""
