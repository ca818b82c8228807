"""Float64, for which LiteRT has no arithmetic: each op is narrowed, emulated or refused."""
