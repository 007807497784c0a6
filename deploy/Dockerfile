# Both images, from the top of a checkout:
#   docker build -f deploy/Dockerfile --target agent -t rdmascope-agent:0.1.0 .
#   docker build -f deploy/Dockerfile --target aggregator -t rdmascope-aggregator:0.1.0 .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
# First and alone, so that a change of the source does not repeat it.
COPY deploy/install deploy/lib.sh deploy/
RUN deploy/install package
COPY . .
RUN deploy/package

# It runs as root, since a container's capabilities reach no other user.
FROM ${BASE} AS agent
RUN --mount=from=build,source=/src/build/packages,target=/packages \
  apt-get update && \
  apt-get install -y --no-install-recommends systemd-standalone-sysusers /packages/rdmascope-agent_*.deb && \
  rm -rf /var/lib/apt/lists/*
ENTRYPOINT ["rdmascope-agent"]

# With the command line, for `kubectl exec`.
FROM ${BASE} AS aggregator
RUN --mount=from=build,source=/src/build/packages,target=/packages \
  apt-get update && \
  apt-get install -y --no-install-recommends systemd-standalone-sysusers ca-certificates \
    /packages/rdmascope-aggregator_*.deb /packages/rdmascope_*.deb && \
  rm -rf /var/lib/apt/lists/* && \
  install -d -o 65532 -g 65532 /var/lib/rdmascope
USER 65532:65532
EXPOSE 7410 7411
ENTRYPOINT ["rdmascope-aggregator"]
