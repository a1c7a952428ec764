"""Readings of resources, from processes, metrics pages, commands, GPUs and the host.

`source.py` says what a source is and how to add one. `sampler.py` reads them all.
"""
