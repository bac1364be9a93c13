# mailweir beside Postfix and Dovecot, to try on one machine. docs/containers.md explains it.
# The ports are open only to this machine, and nothing is encrypted.

services:
  mailweir:
    build: ../..
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges"]
    tmpfs: [/tmp]
    volumes:
      - ./mailweir.toml:/etc/mailweir/mailweir.toml:ro
      - state:/var/lib/mailweir
      - mail:/var/vmail
    ports: ["127.0.0.1:11380:11380"]
    # Dovecot's image gives the mail volume its owner.
    depends_on: [dovecot]

  postfix:
    build: { context: ., target: postfix }
    restart: unless-stopped
    volumes:
      - queue:/var/spool/postfix
    ports: ["127.0.0.1:2525:25"]
    depends_on: [mailweir, dovecot]

  dovecot:
    build: { context: ., target: dovecot }
    restart: unless-stopped
    volumes:
      - ./dovecot.conf:/etc/dovecot/dovecot.conf:ro
      - ./users:/etc/dovecot/users:ro
      - mail:/var/vmail
    ports: ["127.0.0.1:1143:143"]

volumes:
  state:
  mail:
  queue:
