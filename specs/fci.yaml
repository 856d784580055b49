# causalmerge fci specs/fci.yaml
#
# The farms again, without the assumption that every common cause was measured.

defaults:                      # keys that every dataset takes
  unobserved: [soil_nitrogen]  # as if nobody had recorded it

datasets:
  - path: ../sample_data/farms/hill.csv
  - path: ../sample_data/farms/plain.csv
  - path: ../sample_data/farms/valley.csv

fci:
  selection_bias: false        # true if the rows may have been chosen by their values

bootstrap: 0                   # 100 gives each edge's and each mark's frequency over 100 resamples
