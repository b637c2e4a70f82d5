# The hooks of .pre-commit-hooks.yaml, run with this checkout's own build.
repos:
  - repo: local
    hooks:
      - id: tebuild-validate
        name: tebuild validate
        entry: build/tebuild validate
        language: system
        files: ^(matrices/.*|examples/tebuild)\.yaml$
        require_serial: true
      - id: tebuild-workflow
        name: tebuild workflow --check
        entry: build/tebuild workflow --check
        language: system
        files: \.(ya?ml|json|in)$
        pass_filenames: false
