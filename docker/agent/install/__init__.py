"""The tasks that look at an image, download, and install parts."""
