# causalmerge lininf specs/lininf-worked-example.yaml
#
# The toy example of Hyttinen, Eberhardt and Hoyer (UAI 2012), as exact covariances of the model
#
#     y = 0.5 x + e,   w = 0.3 y + 0.5 z + e,   with independent errors of variance 1.
#
# No dataset sets y and none measures all four variables, yet x --> y is found to be 0.5 and y --> w to be 0.3.
# z --> w stays unknown, since a hidden confounder would look the same.

datasets:
  - covariance: ../sample_data/worked_example/set_x.csv      # x, y, w
    samples: .inf
    intervened: [x]
  - covariance: ../sample_data/worked_example/observed.csv   # y, z, w
    samples: .inf

expect:
  - {from: x, to: y, status: present}
  - {from: y, to: w, status: present}
  - {from: x, to: w, status: absent}
  - {from: z, to: w, status: unknown}
