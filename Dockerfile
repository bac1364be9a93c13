# The image has mailweir, its C libraries, the certificate authorities and BusyBox. See docs/containers.md.
ARG RUST=docker.io/library/rust:1.100-bookworm
ARG DEBIAN=docker.io/library/debian:12-slim

FROM $RUST AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM $DEBIAN AS files
RUN apt-get update && apt-get install -y --no-install-recommends busybox ca-certificates
COPY --from=build /usr/local/bin/mailweir /usr/local/bin/
# BusyBox gives the health check its wget, and `password_command` its shell.
RUN set -e; \
    programs="/usr/local/bin/mailweir /bin/busybox"; \
    mkdir /image; \
    cp -L --parents $programs $(ldd $programs | grep -o '/lib[^ ]*' | sort -u) /etc/ssl/certs/ca-certificates.crt /image; \
    for name in $(busybox --list | grep -vx busybox); do ln -s busybox "/image/bin/$name"; done; \
    echo 'mailweir:x:5000:5000::/var/lib/mailweir:/bin/false' >/image/etc/passwd; \
    echo 'mailweir:x:5000:' >/image/etc/group; \
    install -d -m 1777 /image/tmp; \
    install -d -m 700 -o 5000 -g 5000 /image/var/lib/mailweir; \
    install -d /image/etc/mailweir

FROM scratch
COPY --from=files /image /
ENV PATH=/usr/local/bin:/bin
USER 5000:5000
VOLUME /var/lib/mailweir
# The first start after an upgrade may retrain before it listens.
HEALTHCHECK --start-period=10m --timeout=10s CMD ["wget", "-q", "-Y", "off", "-O", "-", "http://127.0.0.1:11380/healthz"]
ENTRYPOINT ["mailweir"]
CMD ["run"]
