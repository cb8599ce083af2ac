- id: ubunye-nb-gate
  name: ubunye-nb gate
  description: Fail if the commit changes a notebook's results.
  # The notebooks need their own packages, so it runs the ubunye-nb of the active environment.
  language: script
  entry: scripts/pre-commit-gate
  # Any file can change a result, even by being deleted. The gate chooses the notebooks.
  always_run: true
  pass_filenames: false
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0
