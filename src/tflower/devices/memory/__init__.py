"""The arena of LiteRT for Microcontrollers: how large a model's is, and making it smaller."""
