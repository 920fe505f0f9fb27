"""Times every reader, renderer and writer beside its floor and its peer. `python3 bench/survey --help` has the rest."""
