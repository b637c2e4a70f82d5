project: {name: tiny, repository: acme/demo}
matrix: {python: 3.12, arch: x86_64}
derive: {flavour: plain}
profiles:
  pr: {only: {python: 3.12}}
  release: {only: {arch: x86_64}}
wheels:
  ext:
    env: {FLAVOUR: "{flavour}"}
    before_build: [[echo, "{python}"], [echo, done]]
    strip: true
    slices: 2
    test: {imports: [tiny]}
