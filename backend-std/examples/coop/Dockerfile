# From the repository's root: docker build -f backend-std/examples/coop/Dockerfile -t coop-server .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release -p senet-std --features game,operations --example coop_server

FROM debian:bookworm-slim
COPY --from=build /src/target/release/examples/coop_server /usr/local/bin/
USER 65534
EXPOSE 7777/udp 9100/tcp
# No shell in between, so that SIGTERM reaches the server.
ENTRYPOINT ["coop_server", "[::]:7777", "0.0.0.0:9100"]
