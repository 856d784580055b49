# causalmerge lininf specs/lininf.yaml
#
# The size of each direct effect in the sleep study, assuming linear effects. Feedback and hidden confounders are
# allowed. The true values are in sample_data/sleep/effects.csv.

datasets:
  - path: ../sample_data/sleep/diary.csv
  - path: ../sample_data/sleep/caffeine_trial.csv   # does not record stress
    intervened: [caffeine]
  - path: ../sample_data/sleep/stress_trial.csv     # does not record caffeine
    intervened: [stress]
  - path: ../sample_data/sleep/sleep_lab.csv
    intervened: [insomnia]

lininf:
  method: lininf     # or ehs, which does not assume faithfulness; heh; bilin
