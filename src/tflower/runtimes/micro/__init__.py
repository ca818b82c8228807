"""LiteRT for Microcontrollers, built for this computer, in a child process."""
