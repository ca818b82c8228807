"""The TFLite back end: lowering to the tfl dialect, fusion, the flatbuffer, and running LiteRT."""
