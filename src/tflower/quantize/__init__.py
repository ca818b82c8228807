"""`convert(quantize=...)`: the user's settings and data, and what is reported back."""
