"""The PF-LSTM and the plain LSTM: torch networks to train, and a compiled copy of their step to simulate with."""
