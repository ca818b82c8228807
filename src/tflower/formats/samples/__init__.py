"""Images, sounds and tables, read as a model's inputs."""
