"""The command line: a thin layer over the API, which it imports only once a command runs."""
