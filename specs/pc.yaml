# causalmerge pc specs/pc.yaml
#
# One graph from three farms that measure the same variables. It assumes no hidden confounders and no feedback.

datasets:
  - path: ../sample_data/farms/hill.csv    # relative to this file; a glob gives one dataset for each file
  - path: ../sample_data/farms/plain.csv
  - path: ../sample_data/farms/valley.csv

knowledge:
  tiers:             # a later tier is no cause of an earlier one
    - [rainfall, sunshine]
    - [grain_yield]

test: {alpha: 0.01}

pc:
  search: stable     # or sgs, which tries every conditioning set

expect:              # the exit status is 4 if a row does not hold
  - {from: soil_moisture, to: leaf_area, relation: direct, status: present}
  - {from: fertiliser, to: grain_yield, relation: adjacent, status: absent}
