# A simulated study. Its true graph is in truth.txt.
datasets:
- {name: clinic, path: clinic.csv}
- {name: imaging, path: imaging.csv}
- {name: survey, path: survey.csv}
