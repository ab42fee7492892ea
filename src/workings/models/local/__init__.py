"""Models that run in this process through llama.cpp: finding, fetching, converting and running them."""
