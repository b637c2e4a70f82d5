project: {name: tiny, repository: acme/demo}
matrix: {python: 3.12, arch: x86_64}
profiles:
  pr: {only: {python: 3.12}}
  release: {only: {arch: x86_64}}
wheels:
  ext:
    test: {imports: [tiny]}
