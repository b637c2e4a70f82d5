"""The compiler wrapper gives an unchanged project the cache and the job slots for every compiler.

A call starts the small client of native/, which hands it to the server of this package. The package uses
nothing of the agent.
"""
