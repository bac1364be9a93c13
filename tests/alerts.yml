# For `promtool test rules`. Each alert fires on its fault, and not on the nearest thing to it.
rule_files:
  - ../config/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="mailweir", instance="a"}', values: "1 1 0 1 1 0x10" }
    alert_rule_test:
      - { eval_time: 4m, alertname: MailweirDown }
      - eval_time: 8m
        alertname: MailweirDown
        exp_alerts:
          - exp_labels: { severity: critical, job: mailweir, instance: a }
            exp_annotations: { summary: "Mail is not being filtered. See `journalctl -u mailweir`." }

  # 1,000 hams an hour pass the milter and reach their mailboxes. 0.15% of them are rescued.
  - interval: 4m
    input_series:
      - { series: 'mailweir_verdicts_total{class="ham", entrance="milter"}', values: "0+66.7x150" }
      - { series: 'mailweir_verdicts_total{class="ham", entrance="maildir"}', values: "0+66.7x150" }
      - { series: 'mailweir_corrections_total{direction="to_ham"}', values: "0+0.1x150" }
      - { series: mailweir_lost_ham_budget_ratio, values: "0.001x100 0.002x50" }
    alert_rule_test:
      - { eval_time: 3h, alertname: MailweirLostHamOverBudget }
      - eval_time: 6h
        alertname: MailweirLostHamOverBudget
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Users rescued more wanted mail this week than lost_ham_percent allows. `mailweir explain` says why it was junked.
      - { eval_time: 8h, alertname: MailweirLostHamOverBudget }

  - interval: 4m
    input_series:
      - { series: mailweir_verdicts_total, values: "0+5x1200" }
      - { series: mailweir_lessons_total, values: "7x1150 8x50" }
    alert_rule_test:
      - { eval_time: 2d, alertname: MailweirLearningStalled }
      - eval_time: 3d2h
        alertname: MailweirLearningStalled
        exp_alerts:
          - exp_labels: { severity: warning, cause: no lessons }
            exp_annotations: { summary: "Mail flows, but three days have brought no lesson. Run `mailweir doctor`." }
      - { eval_time: 3d6h, alertname: MailweirLearningStalled }

  # A retrain is due all along. For seven hours they are made, and then no more.
  - interval: 4m
    input_series:
      - { series: mailweir_retrain_due, values: "1x240" }
      - { series: mailweir_retrains_total, values: "0+1x105 105x135" }
    alert_rule_test:
      - { eval_time: 7h, alertname: MailweirLearningStalled }
      - eval_time: 15h
        alertname: MailweirLearningStalled
        exp_alerts:
          - exp_labels: { severity: warning, cause: no retrains }
            exp_annotations:
              summary: A rollback is still held, or no node makes the retrain that is due. See `mailweir status`.

  - interval: 1m
    input_series:
      - { series: 'mailweir_problems{part="retrain"}', values: "1x5 0 1x30" }
      - { series: 'mailweir_problems{part="store"}', values: "1 0x10 1x20" }
      - { series: 'mailweir_problems{part="mailbox"}', values: "1x40" }
    alert_rule_test:
      - { eval_time: 18m, alertname: MailweirRetrainFailing }
      - eval_time: 25m
        alertname: MailweirRetrainFailing
        exp_alerts:
          - exp_labels: { severity: warning, part: retrain }
            exp_annotations: { summary: "The model cannot be retrained or loaded. `mailweir status` says why." }
      - { eval_time: 5m, alertname: MailweirStoreUnreachable }
      - eval_time: 15m
        alertname: MailweirStoreUnreachable
        exp_alerts:
          - exp_labels: { severity: critical, part: store }
            exp_annotations: { summary: "Mail is scored, but lessons and moves cannot be kept. `mailweir status` says why." }

  # On node a one message in twenty is late, on b one in five, and c has a mailbox that has failed.
  - interval: 1m
    input_series:
      - { series: 'mailweir_watcher_delay_seconds_count{instance="a"}', values: "0+20x40" }
      - { series: 'mailweir_watcher_delay_seconds_bucket{instance="a", le="60"}', values: "0+19x40" }
      - { series: 'mailweir_watcher_delay_seconds_count{instance="b"}', values: "0+20x40" }
      - { series: 'mailweir_watcher_delay_seconds_bucket{instance="b", le="60"}', values: "0+16x40" }
      - { series: 'mailweir_watcher_mailboxes{instance="c", state="failed"}', values: "1x40" }
    alert_rule_test:
      - { eval_time: 10m, alertname: MailweirWatcherBehind }
      - eval_time: 30m
        alertname: MailweirWatcherBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: &behind
              summary: A mailbox cannot be watched, or a tenth of new mail waits over a minute. Run `mailweir doctor`.
          - exp_labels: { severity: warning, instance: c, state: failed }
            exp_annotations: *behind

  # The resolver and a list each fail briefly, and later for good.
  - interval: 1m
    input_series:
      - { series: 'mailweir_problems{part="outbound"}', values: "0x10 1x50" }
      - { series: 'mailweir_problems{part="dns"}', values: "1x2 0x5 1x50" }
      - { series: 'mailweir_problems{part="dns_list"}', values: "1x10 0 1x50" }
      - { series: 'mailweir_problems{part="list_files"}', values: "0x60" }
    alert_rule_test:
      - { eval_time: 9m, alertname: MailweirAccountStolen }
      - eval_time: 12m
        alertname: MailweirAccountStolen
        exp_alerts:
          - exp_labels: { severity: critical, part: outbound }
            exp_annotations:
              summary: A login is sending spam. `mailweir status` names it. Change its password.
      - { eval_time: 12m, alertname: MailweirResolverDown }
      - eval_time: 20m
        alertname: MailweirResolverDown
        exp_alerts:
          - exp_labels: { severity: warning, part: dns }
            exp_annotations:
              summary: The DNS resolver does not answer, so no sender is verified and no list is asked. Run `mailweir doctor`.
      - { eval_time: 35m, alertname: MailweirListFailing }
      - eval_time: 50m
        alertname: MailweirListFailing
        exp_alerts:
          - exp_labels: { severity: warning, part: dns_list }
            exp_annotations:
              summary: A DNS list refuses its queries or fails its tests, or a list file is faulty. `mailweir status` names it.
