"""Work on the machines of a Ray cluster. Start reading at `workers.py`; Ray is imported on first use."""
