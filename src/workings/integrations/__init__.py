"""Adapters that give agent frameworks a sandbox."""
