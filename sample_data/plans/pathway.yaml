# A signalling pathway, observed and under three interventions.
defaults: {graph: pathway.txt}
datasets:
  - {name: baseline}
  - {name: set_akt, intervened: [akt]}
  - {name: set_mek, intervened: [mek]}
  - {name: set_ras, intervened: [ras]}
