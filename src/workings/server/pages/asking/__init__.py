"""What stands behind the Ask page: its records, its running turns, and the parts that show them."""
