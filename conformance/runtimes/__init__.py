"""What TensorFlow's graph mode, XLA and LiteRT support and get wrong."""
