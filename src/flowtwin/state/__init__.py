"""What a policy sees: case attributes, the clock, census and workload. One definition for training and simulation."""
