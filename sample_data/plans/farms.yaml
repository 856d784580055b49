# Three farms that record the same variables.
defaults: {graph: farms.txt}
datasets:
  - {name: hill}
  - {name: plain}
  - {name: valley}
