"""Between the tfl ops of the reader and the writer, and TensorFlow's text for the same file.

Each file holds both directions for one subject: `spell_*` after reading, and `read_*` before
writing. What only tflower records goes into locations, so nothing is lost on the way.
"""
