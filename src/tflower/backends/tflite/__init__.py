"""The TFLite back end: lowering to the tfl dialect, fusion, and writing the flatbuffer."""
