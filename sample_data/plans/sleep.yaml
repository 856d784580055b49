# A feedback loop (caffeine, insomnia, fatigue) and a hidden cause of stress and mistakes.
defaults: {graph: sleep.txt}
datasets:
  - {name: diary}
  - {name: caffeine_trial, intervened: [caffeine], unobserved: [stress]}
  - {name: sleep_lab, intervened: [insomnia]}
  - {name: stress_trial, intervened: [stress], unobserved: [caffeine]}
