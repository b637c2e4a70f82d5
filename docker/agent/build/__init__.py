"""The tasks that run a project's build, whole or as a slice, and the toolchain that they set up."""
