# causalmerge gies specs/gies.yaml
#
# A signalling pathway, observed and under three interventions. The experiments direct edges that observation
# alone leaves open. It assumes no hidden confounders and no feedback.

datasets:
  - path: ../sample_data/pathway/baseline.csv
  - path: ../sample_data/pathway/set_ras.csv
    intervened: [ras]    # set from outside, which cuts its causes; use `shifted` if they still act
  - path: ../sample_data/pathway/set_mek.csv
    intervened: [mek]
  - path: ../sample_data/pathway/set_akt.csv
    intervened: [akt]

# gies:
#   penalty: 1           # multiplies the BIC penalty; by default it grows with the number of variables
#   parameters: shared   # or centred, separate: what the datasets have in common
