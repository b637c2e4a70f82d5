- id: tebuild-validate
  name: tebuild validate
  description: Checks release files offline, so that no wheel goes missing unnoticed.
  entry: tebuild validate
  language: python
  files: (^|/)tebuild\.(ya?ml|json)$
  require_serial: true

- id: tebuild-workflow
  name: tebuild workflow --check
  description: Fails when a generated workflow is stale against its release file.
  entry: tebuild workflow --check
  language: python
  files: \.(ya?ml|json)$
  pass_filenames: false
