//! The dashboard and the alerts, against a real Prometheus.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Daemon, Kind, Site, feed, invent, succeeded, try_http, wait_for};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_on_their_faults_and_the_metrics_pass_the_linter() {
    let promtool = || Command::new("promtool");
    succeeded(
        promtool()
            .args(["check", "config", &format!("{ROOT}/config/prometheus/prometheus.yml")])
            .output()
            .unwrap(),
    );
    succeeded(
        promtool().args(["test", "rules", &format!("{ROOT}/tests/alerts.yml")]).output().unwrap(),
    );
    let site = Site::trained();
    let page = site.start(&[]).http("GET /metrics", &[], b"").1;
    succeeded(feed(promtool().args(["check", "metrics"]), page.as_bytes()));
    let alerts = include_str!("../../config/prometheus/alerts.yml");
    for name in alerts
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| word.starts_with("mailweir_"))
    {
        assert!(
            page.lines().any(|line| line.split([' ', '{']).next() == Some(name)),
            "no metric is named {name}"
        );
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn every_panel_has_data_beside_a_busy_daemon() {
    let site = Site::trained();
    site.configure("[outbound]\naction = 'alert'");
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let scrape = include_str!("../../config/prometheus/prometheus.yml");
    site.write(
        "prometheus.yml",
        scrape.replace("127.0.0.1:11380", &daemon.address("http")).replace("15s", "200ms"),
    );
    site.write("alerts.yml", include_str!("../../config/prometheus/alerts.yml"));
    let mut command = Command::new("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let prometheus = Daemon::adopt(
        command.current_dir(site.path("")).stdout(Stdio::null()),
        site.path("prometheus.log"),
    );
    let line = prometheus.wait_for_log("\"Listening on\"");
    let address = line.rsplit_once("address=").unwrap().1;
    let query = |expression: &str| -> Vec<f64> {
        let form = format!(
            "query={}",
            percent_encoding::utf8_percent_encode(expression, percent_encoding::NON_ALPHANUMERIC)
        );
        let headers = ["Content-Type: application/x-www-form-urlencoded"];
        let (status, body) =
            try_http(address, "POST /api/v1/query", &headers, form.as_bytes()).unwrap();
        assert!(status == 200 || status == 503, "{expression}: {body}");
        let answer: Value = serde_json::from_str(&body).unwrap_or_default();
        let series = answer["data"]["result"].as_array().into_iter().flatten();
        series.map(|series| series["value"][1].as_str().unwrap().parse().unwrap()).collect()
    };
    wait_for("a scrape", || query("mailweir_build_info").pop());

    for _ in 0..3 {
        daemon.check(&invent(Kind::Letter), &[]);
        daemon.check(&invent(Kind::Letter), &["User: ben"]);
        ana.move_to(&ana.deliver(&daemon, Kind::Campaign), ".Junk", Some("S"));
        ana.move_to(&ana.deliver_spam(&daemon), "", Some("S"));
    }
    site.run(&["train"]);
    let dashboard: Value =
        serde_json::from_str(include_str!("../../config/grafana/dashboard.json")).unwrap();
    let mut queries = 0;
    for panel in dashboard["panels"].as_array().unwrap() {
        let title = panel["title"].as_str().unwrap();
        let may_be_zero = [
            "Nodes down",
            "Problems",
            "Problems by part",
            "Rollback",
            "Backlog",
            "Delay",
            "Mixture size",
            "CPU",
            "DNS checks",
            "Listings",
        ]
        .contains(&title);
        for target in panel["targets"].as_array().into_iter().flatten() {
            let variables = [
                ("$__rate_interval", "5m"),
                ("$__range_s", "300"),
                ("$__range", "5m"),
                ("$instance", ".*"),
            ];
            let expression = variables
                .iter()
                .fold(target["expr"].as_str().unwrap().to_owned(), |text, (name, value)| {
                    text.replace(name, value)
                });
            wait_for(title, || {
                query(&expression)
                    .into_iter()
                    .find(|value| value.is_finite() && (may_be_zero || *value > 0.0))
            });
            queries += 1;
        }
    }
    assert!(queries > 30);
}

#[test]
#[ignore = "needs npm"]
fn the_dashboard_fits_grafanas_schema() {
    let output = Command::new(format!("{ROOT}/tests/check-dashboard")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn every_rescue_counts_as_a_correction_and_training_does_not() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    (0..5).for_each(|_| _ = daemon.teach_spam(&invent(Kind::Newsletter)));
    let junked = [(); 4].map(|()| ana.deliver(&daemon, Kind::Newsletter));
    junked.iter().for_each(|message| _ = daemon.wait_until("moved to=junk", message));
    for message in &junked {
        ana.move_to(message, "", Some("S"));
        daemon.wait_until("source=correction", message);
    }
    daemon.wait_for_metric(r#"mailweir_corrections_total{direction="to_ham"}"#, 4.0);
    assert_eq!(daemon.metric(r#"mailweir_corrections_total{direction="to_spam"}"#), 0.0);
}
