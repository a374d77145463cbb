"""The noise model that all methods share. `estimate.noise_model` finds it."""
