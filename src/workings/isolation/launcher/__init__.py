"""Runs in the template process, by path and with the standard library alone: builds jails and forks into them."""
