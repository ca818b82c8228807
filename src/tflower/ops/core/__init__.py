"""The tables of rules, the builder, and what the families of ops share."""
