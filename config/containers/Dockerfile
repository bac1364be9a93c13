# The example's Postfix and Dovecot, from Debian's packages.
ARG DEBIAN=docker.io/library/debian:12-slim

FROM $DEBIAN AS postfix
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postfix
# Containers' names are in no public DNS, and cannot be looked up from a chroot.
RUN postconf -F '*/*/chroot = n' && postconf \
    myhostname=mx.example.org mydestination= mynetworks=127.0.0.0/8 maillog_file=/dev/stdout \
    inet_interfaces=all inet_protocols=ipv4 lmtp_host_lookup=native \
    virtual_mailbox_domains=example.org virtual_transport=lmtp:inet:dovecot:24 \
    smtpd_relay_restrictions=reject_unauth_destination smtpd_recipient_restrictions=reject_unverified_recipient \
    smtpd_milters=inet:mailweir:11332 milter_default_action=accept
CMD ["postfix", "start-fg"]

FROM $DEBIAN AS dovecot
RUN apt-get update && apt-get install -y --no-install-recommends dovecot-imapd dovecot-lmtpd
# mailweir's image runs as the same number.
RUN groupadd --gid 5000 vmail && useradd --uid 5000 --gid 5000 vmail && install -d -m 700 -o vmail -g vmail /var/vmail
CMD ["dovecot", "-F"]
