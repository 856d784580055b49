# causalmerge pool-test specs/pool-test.yaml
#
# Tests each independence in every farm's data, and pools the p-values. The farms record in their own units,
# so stacking their rows would show dependences that no farm has.

datasets:
  - path: ../sample_data/farms/hill.csv    # relative to this file
  - path: ../sample_data/farms/plain.csv
  - path: ../sample_data/farms/valley.csv

test:
  alpha: 0.01        # a pooled p-value above this counts as independence
  pooling: fisher    # or stouffer, tippett, mudholkar-george

pool-test:
  queries:           # without any, every pair is tested
    - {x: rainfall, y: irrigation}
    - {x: rainfall, y: irrigation, given: [soil_moisture]}
    - {x: fertiliser, y: grain_yield}
    - {x: fertiliser, y: grain_yield, given: [leaf_area]}
