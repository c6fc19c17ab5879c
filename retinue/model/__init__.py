"""Facts, conditions, effects, actions, steps and commands: plain values that the other parts share."""
