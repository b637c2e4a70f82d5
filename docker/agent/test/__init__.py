"""The task that installs wheels and tests them."""
