"""The wrapper of ld, and the log in which it notes the files that each link opened.

The wrapper starts for every link, so this package imports only itself and the standard library.
"""
