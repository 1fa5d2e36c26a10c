"""Whether a sketch supports a model. `table.py` lists every check, with its limit."""
