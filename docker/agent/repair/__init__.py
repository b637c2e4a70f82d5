"""The task that rewrites a built wheel, in the container that has the libraries it was linked with."""
