# causalmerge sat-search specs/sat-search.yaml
#
# A diary study and three experiments, with a feedback loop and a hidden confounder. Each edge is reported as
# present, absent or unknown. Add `--explain caffeine insomnia` for the tests behind a pair.

datasets:
  - path: ../sample_data/sleep/diary.csv
  - path: ../sample_data/sleep/caffeine_trial.csv   # does not record stress
    intervened: [caffeine]
  - path: ../sample_data/sleep/stress_trial.csv     # does not record caffeine
    intervened: [stress]
  - path: ../sample_data/sleep/sleep_lab.csv
    intervened: [insomnia]

knowledge:
  forbidden:
    - {from: mistakes, to: caffeine, relation: direct}   # or confounder, adjacent, ancestor

sat-search:
  cycles: true       # false assumes no feedback
  latents: true      # false assumes no hidden confounders
  queries:
    - {ask: path, x: stress, y: mistakes, through: fatigue}
