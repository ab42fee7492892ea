"""Tasks to and from Harbor's format. `container.py` is the part that runs in an exported task's image."""
