"""Keras models over vectors. Nothing here knows of files or text, or needs TensorFlow."""
