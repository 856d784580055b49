# A simulated study. Its true graph is in truth.txt.
datasets:
- {name: baseline, path: baseline.csv}
- name: set_akt
  path: set_akt.csv
  intervened: [akt]
- name: set_mek
  path: set_mek.csv
  intervened: [mek]
- name: set_ras
  path: set_ras.csv
  intervened: [ras]
