"""Questions about whole functions, answered without changing them."""
