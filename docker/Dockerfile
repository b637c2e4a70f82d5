# One layer of Debian packages. Every image of tebuild's is a stack of these on the base image;
# compilers for old glibc, CUDA, Python and torch are mounted beside it (see agent/install/store.py).
ARG PARENT=debian:bookworm-slim
FROM ${PARENT}

# Names or name=version, checked by tebuild and separated by spaces. A lock file gives the versions.
ARG PACKAGES
ARG DEBIAN_FRONTEND=noninteractive
# hadolint ignore=DL3008,SC2086
RUN set -f \
 && apt-get -o Acquire::Retries=3 -o APT::Update::Error-Mode=any update \
 && apt-get -o Acquire::Retries=3 -o Dpkg::Options::=--force-unsafe-io \
      install -y --no-install-recommends --allow-downgrades ${PACKAGES} \
 && apt-get clean \
 && set +f \
 && rm -rf /var/lib/apt/lists/*
