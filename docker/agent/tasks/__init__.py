"""The protocol with tebuild: a request and a result for each task.

include/tebuild/agent/tasks/ has the same records and describes their fields. A test fails if the two differ.
"""
