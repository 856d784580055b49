# A simulated study. Its true graph is in truth.txt.
datasets:
- name: caffeine_trial
  path: caffeine_trial.csv
  intervened: [caffeine]
- {name: diary, path: diary.csv}
- name: sleep_lab
  path: sleep_lab.csv
  intervened: [insomnia]
- name: stress_trial
  path: stress_trial.csv
  intervened: [stress]
