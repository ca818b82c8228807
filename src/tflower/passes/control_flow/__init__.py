"""If, Case and While, between the form that names functions and the form with regions."""
