"""What the drivers in `benches` share. The drivers are the executable files beside this package.

program     which binary is measured, and running its commands
daemon      starting, watching and stopping a daemon
maildir     making a Maildir and putting mail in it
situations  made-up sites whose lessons differ from their future mail
index       reading an index of labelled files, and dealing it into parts
usage       time, CPU time and memory
filters     clients for mailweir and its peers
internet    a DNS server on loopback, and senders who sign their mail
milter      what Postfix says to a milter
"""
