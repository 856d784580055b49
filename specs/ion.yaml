# causalmerge ion specs/ion.yaml
#
# Merges one graph from each cohort. Given a table, ion first runs FCI on it. A lab that cannot share its rows
# can send its own result instead:
#
#   - graph: clinic.json       # from `causalmerge fci clinic.csv -o clinic.json`, or a PAG in Tetrad text

datasets:
  - path: ../sample_data/cohorts/survey.csv
  - path: ../sample_data/cohorts/clinic.csv
  - path: ../sample_data/cohorts/imaging.csv

test: {alpha: 0.01}  # for those FCI runs

ion:
  max_graphs: 1000
