# Three health cohorts. None measures everything.
defaults: {graph: cohorts.txt}
datasets:
  - {name: survey, measured: [calories, inactivity, body_mass, salt, blood_pressure]}
  - {name: clinic, measured: [calories, inactivity, body_mass, blood_pressure, glucose]}
  - {name: imaging, measured: [body_mass, salt, blood_pressure, artery_damage]}
