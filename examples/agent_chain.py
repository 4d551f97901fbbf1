"""Agents who follow their neighbour. The more they conform, the further one agent's whim travels."""

import numpy as np

from hardmode.city import agent_chain

for conformity in (0.0, 0.5, 0.9):

    def decide(own, neighbour, whim, conformity=conformity):
        return conformity * (own + neighbour) / 2 + whim

    actions = agent_chain(decide, np.zeros(500), steps=400)[100:]
    likeness = np.corrcoef(actions[:, :-1].ravel(), actions[:, 1:].ravel())[0, 1]
    print(f"conformity {conformity}: neighbours' actions correlate at {likeness:.2f}")
