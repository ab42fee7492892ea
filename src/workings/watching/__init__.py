"""What happens to a run once it has arrived: it is graded, counted for the overview, and may raise an alert."""
