"""The compiler wrapper gives an unchanged project the cache and the job slots for gcc, g++ and nvcc.

It starts once for every compiler call, so it uses nothing of the agent and imports little.
"""
