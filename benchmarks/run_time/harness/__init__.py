"""What the timing scripts share: the contenders, the timer, the count of work, and the results."""
