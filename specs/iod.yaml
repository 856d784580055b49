# causalmerge iod specs/iod.yaml
#
# Three cohorts, none of which measures everything. The answer is every graph over all seven variables that fits
# them, and a table of what holds in all those graphs.

datasets:                                    # each measures the variables in its header
  - path: ../sample_data/cohorts/survey.csv  # relative to this file
  - path: ../sample_data/cohorts/clinic.csv
  - path: ../sample_data/cohorts/imaging.csv

iod:
  max_graphs: 1000   # the list is cut here; the statuses still cover every graph

expect:              # the exit status is 4 if a row does not hold
  - {from: body_mass, to: glucose, relation: adjacent, status: present}
