"""From a sketch to rows that stand for it. `choosing.py` says which source draws them."""
