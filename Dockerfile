FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /minh ./cmd/minh

# Agents build and test with what this image holds. Add your project's toolchain in an image FROM this one.
FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git \
 && rm -rf /var/lib/apt/lists/*
# The version that minh's tests run.
ARG CLAUDE_CODE_VERSION=2.1.328
RUN npm install --global "@anthropic-ai/claude-code@${CLAUDE_CODE_VERSION}" && npm cache clean --force
RUN useradd --uid 10001 --user-group --create-home minh \
 && install -d -o minh -g minh -m 0700 /var/lib/minh
COPY --from=build /minh /usr/local/bin/minh

USER 10001:10001
ENV MINH_LISTEN=0.0.0.0:8080 MINH_DATA_DIR=/var/lib/minh
# minh reads minh.yaml here, if one is mounted.
WORKDIR /etc/minh
VOLUME /var/lib/minh
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["minh"]
CMD ["serve"]
