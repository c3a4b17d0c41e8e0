# docs/containers.md describes the stages. The last is the default.

# Debian 12 with Go 1.25 or later.
ARG GO_IMAGE=golang:1.26-bookworm
# The programs are static, so any image will do.
ARG RUNTIME_IMAGE=scratch

FROM ${GO_IMAGE} AS tools
# The image has Debian's UCX and libfabric alone.
ENV WEFTTEST_UCX=-installed WEFTTEST_OFI=-installed
WORKDIR /src
COPY .ci/run .ci/run
RUN [".ci/run", "packages"]
COPY go.mod go.sum ./
RUN go mod download
COPY . .

# A build may not make namespaces, so the tests that need them skip here. They
# run in a privileged container of the tools stage.
FROM tools AS test
RUN WEFTTEST_REQUIRE=programs .ci/run ucx ofi models short

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN mkdir /out /work && CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=${VERSION}" -o /out ./cmd/weft ./examples/heat

FROM ${RUNTIME_IMAGE} AS runtime
COPY --from=build /out /usr/local/bin
COPY --from=build --chown=65534:65534 /work /work
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65534:65534
WORKDIR /work
CMD ["weft", "info"]
