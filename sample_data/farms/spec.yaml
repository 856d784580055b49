# A simulated study. Its true graph is in truth.txt.
datasets:
- {name: hill, path: hill.csv}
- {name: plain, path: plain.csv}
- {name: valley, path: valley.csv}
