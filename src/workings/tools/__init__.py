"""Code mode: the catalog, search, rules and the journal. `gateway.py` is the way that every call takes."""
