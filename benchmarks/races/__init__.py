"""Single parts, timed closely. Each module runs in the folder of small inputs."""
