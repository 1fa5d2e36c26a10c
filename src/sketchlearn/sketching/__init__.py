"""The Sketch, its file, its encoder, and the pass over the data that makes one."""
