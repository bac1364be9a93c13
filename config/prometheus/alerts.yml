groups:
  - name: mailweir
    rules:
      - alert: MailweirDown
        expr: up{job="mailweir"} == 0 or absent(up{job="mailweir"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Mail is not being filtered. See `journalctl -u mailweir`.

      # Mail that is scored in transit and again in its mailbox counts once. Under five rescues prove nothing.
      - alert: MailweirLostHamOverBudget
        expr: |
          (sum(increase(mailweir_corrections_total{direction="to_ham"}[7d])) >= 5)
            / max(sum by (watched) (label_replace(
                increase(mailweir_verdicts_total{class="ham"}[7d]), "watched", "1", "entrance", "maildir|imap")))
            > min(mailweir_lost_ham_budget_ratio)
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Users rescued more wanted mail this week than lost_ham_percent allows. `mailweir explain` says why it was junked.

      - alert: MailweirLearningStalled
        expr: |
          sum(increase(mailweir_lessons_total[3d])) == 0 and sum(increase(mailweir_verdicts_total[3d])) > 1000
            and count(mailweir_lessons_total offset 3d)
        for: 1h
        labels: { severity: warning, cause: no lessons }
        annotations:
          summary: Mail flows, but three days have brought no lesson. Run `mailweir doctor`.

      - alert: MailweirLearningStalled
        expr: |
          max(mailweir_model_held) == 1
            or (min(mailweir_retrain_due) == 1 and sum(increase(mailweir_retrains_total[1h])) == 0)
        for: 6h
        labels: { severity: warning, cause: no retrains }
        annotations:
          summary: A rollback is still held, or no node makes the retrain that is due. See `mailweir status`.

      - alert: MailweirRetrainFailing
        expr: mailweir_problems{part=~"retrain|model"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The model cannot be retrained or loaded. `mailweir status` says why.

      - alert: MailweirWatcherBehind
        expr: |
          mailweir_watcher_mailboxes{state="failed"} > 0
            or rate(mailweir_watcher_delay_seconds_count[15m]) * 0.9
              > ignoring (le) rate(mailweir_watcher_delay_seconds_bucket{le=~"60(.0)?"}[15m])
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: A mailbox cannot be watched, or a tenth of new mail waits over a minute. Run `mailweir doctor`.

      - alert: MailweirStoreUnreachable
        expr: mailweir_problems{part=~"store|disk|state"} > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Mail is scored, but lessons and moves cannot be kept. `mailweir status` says why.

      - alert: MailweirAccountStolen
        expr: mailweir_problems{part="outbound"} > 0
        labels: { severity: critical }
        annotations:
          summary: A login is sending spam. `mailweir status` names it. Change its password.

      - alert: MailweirResolverDown
        expr: mailweir_problems{part="dns"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The DNS resolver does not answer, so no sender is verified and no list is asked. Run `mailweir doctor`.

      - alert: MailweirListFailing
        expr: mailweir_problems{part=~"dns_list|list_files"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A DNS list refuses its queries or fails its tests, or a list file is faulty. `mailweir status` names it.
