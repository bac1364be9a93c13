//! `eval` on many classes and on LIBSVM files, and `tune`.

use std::process::Command;

use fastrand::Rng;
use serde_json::Value;

use crate::sorting::{BILLS, CHOIR, GARDEN, about};
use crate::support::{Kind, Site, succeeded, text};

fn json(site: &Site, arguments: &str) -> Value {
    serde_json::from_str(&site.run(&arguments.split(' ').chain(["--json"]).collect::<Vec<_>>()))
        .unwrap()
}

fn micro_f(site: &Site, arguments: &str) -> f64 {
    json(site, &format!("eval {arguments}"))["micro_f"].as_f64().unwrap()
}

/// Ninety messages in three folders, of which the last is filed wrongly.
fn folders(site: &Site) -> String {
    let line = |number: usize| {
        let (label, topic) =
            [("bills", BILLS), ("<b>choir", CHOIR), ("garden", GARDEN)][number % 3];
        site.write(&format!("mail/{number}"), about(if number == 89 { BILLS } else { topic }));
        format!("{label} mail/{number}\n")
    };
    (0..90).map(line).collect()
}

/// Rings around a centre, in very different units: no line parts them.
fn rings(rows: usize, classes: usize) -> String {
    let mut rng = Rng::with_seed(3);
    let row = |number: usize| {
        let (class, angle) = (number % classes, 6.3 * rng.f32());
        let radius = 1.0 + class as f32 + 0.3 * (rng.f32() + rng.f32());
        format!(
            "{class} 1:{} 2:{}\n",
            1000.0 * (9.0 + radius * angle.cos()),
            0.01 * (9.0 + radius * angle.sin())
        )
    };
    (0..rows).map(row).collect()
}

#[test]
fn eval_compares_svm_and_rvm_on_folders_however_the_index_was_saved() {
    let site = Site::new();
    let lines = folders(&site);
    site.write("index", &lines);
    let result = json(&site, "eval index --split 60 --compare --report report.html");
    for run in [&result, &result["compared"][0]] {
        assert_eq!(run["confusion"], serde_json::json!([[10, 0, 0], [0, 10, 0], [0, 1, 9]]));
        assert!(
            (run["macro_f"].as_f64().unwrap() - (100.0 + 2000.0 / 21.0 + 1800.0 / 19.0) / 3.0)
                .abs()
                < 1e-9
        );
    }
    assert_eq!(
        (&result["compared"][0]["learner"], &result["t_test"]["p"]),
        (&"rvm".into(), &1.0.into())
    );
    let page = std::fs::read_to_string(site.path("report.html")).unwrap();
    assert!(
        page.contains("b&#62;choir")
            && !page.contains("<b>")
            && page.matches("class=\"matrix\"").count() == 2
    );

    let replay = json(&site, "eval index");
    let [moved, right] = ["moved", "moved_right"].map(|key| replay[key].as_f64().unwrap());
    assert!((50.0..100.0).contains(&moved) && (95.0..100.0).contains(&right), "{replay}");
    let saved = lines
        .replacen("bills ", "BILLS,", 9)
        .replace("garden ", "\"my garden\";")
        .replace('/', "\\");
    site.write("saved", format!("\u{feff}{saved}\n").replace('\n', "\r\n"));
    assert_eq!(json(&site, "eval saved")["confusion"], replay["confusion"]);
    assert!(!site.path("state").exists());
}

#[test]
fn eval_replays_a_maildirs_folders() {
    let site = Site::new();
    let ana = site.maildir("ana");
    for (folder, kind) in [("", Kind::Letter), (".News", Kind::Newsletter), (".Junk", Kind::Offer)]
    {
        ana.fill(folder, "S", kind, 20);
    }
    let result = json(&site, &format!("eval --by-folder --folds 4 {}", text(&ana.root)));
    assert_eq!([&result["classes"][0]["name"], &result["classes"][1]["name"]], ["INBOX", "News"]);
    assert_eq!([&result["messages"], &result["micro_f"]], [40.0, 100.0]);
}

#[test]
fn exported_vectors_give_the_same_result_and_hold_nothing_of_the_test_labels() {
    let site = Site::new();
    let lines = folders(&site);
    site.write("index", &lines);
    assert_eq!(
        site.run(&["eval", "index", "--split", "60", "--export", "a.svm"]),
        "1 <b>choir\n2 bills\n3 garden\n"
    );
    let run = |file: &str| json(&site, &format!("eval {file} --split 60 --learner linear"));
    assert_eq!(
        (&run("a.svm")["confusion"], &run("a.svm")["vectors"]),
        (&run("index")["confusion"], &run("index")["vectors"])
    );
    site.write(
        "index",
        lines.replace("garden mail/8", "bills mail/8").replace("bills mail/8\n", "garden mail/8\n"),
    );
    site.run(&["eval", "index", "--split", "60", "--export", "b.svm"]);
    let [first, second] =
        ["a.svm", "b.svm"].map(|name| std::fs::read_to_string(site.path(name)).unwrap());
    assert!(first != second && first.lines().zip(second.lines()).all(|(a, b)| a[1..] == b[1..]));
}

#[test]
fn a_libsvm_file_is_read_however_it_was_saved_and_a_flaw_is_named() {
    let (site, rows) = (Site::new(), rings(120, 2));
    let measure = |rows: &str| {
        site.write("rings", rows);
        micro_f(&site, "rings --learner rbf --cost 64 --gamma 8")
    };
    let saved = rows.replace("\n1 ", " # a row\n\n+1.0\tqid:7 ").replace('\n', " \r\n");
    assert_eq!([measure(&rows), measure(&format!("\u{feff}# rings\r\n{saved}"))], [100.0; 2]);
    assert!(micro_f(&site, "rings --learner linear") < 75.0);
    for (flaw, cause) in [
        ("1 2:1 2:3", "twice"),
        ("1 2:nan", "not a number"),
        ("0.5 1:1", "whole number"),
        ("1 1:0,5", "INDEX:VALUE"),
    ] {
        site.write("rings", format!("{rows}{flaw}\n"));
        let refusal = site.refusal(&["eval", "rings"]);
        assert!(refusal.contains("line 121") && refusal.contains(cause), "{refusal}");
    }
    site.write("rings", "1 1:1\n1 1:2\n");
    assert!(site.refusal(&["tune", "rings"]).contains("two classes"));
}

#[test]
fn tune_finds_a_curved_kernel_for_rings_and_eval_repeats_its_figure() {
    let site = Site::new();
    site.write("rings", rings(90, 3));
    let ranking = json(&site, "tune rings")["ranking"].clone();
    let [best, cost, gamma, offset] = ["learner", "cost", "gamma", "offset"]
        .map(|key| ranking[0][key].to_string().replace('"', ""));
    assert!(
        ["rbf", "polynomial"].contains(&best.as_str())
            && ranking[0]["micro_f"].as_f64().unwrap() > 95.0,
        "{ranking}"
    );
    assert_eq!(ranking.as_array().unwrap().len(), 5);
    let again = micro_f(
        &site,
        &format!("rings --learner {best} --cost {cost} --gamma {gamma} --offset {offset}"),
    );
    assert_eq!(ranking[0]["micro_f"], again);
}

#[test]
fn the_lines_that_tune_prints_set_the_cost_of_the_daemons_model() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    ana.fill("", "S", Kind::Letter, 12);
    ana.fill(".Junk", "", Kind::Offer, 12);
    let printed = site.run(&["tune", "--folds", "2", &text(&ana.root)]);
    assert!(printed.contains("γ 2^") && printed.contains('█'), "{printed}");
    let lines = &printed[printed.find("# For").unwrap()..];
    site.configure(lines);
    site.run(&["train"]);
    let model = mailweir::internals::model::Model::map(
        &std::fs::File::open(site.path("state/model")).unwrap(),
    )
    .unwrap();
    assert!(lines.ends_with(&format!("[model]\ncost = {:?}\n", model.summary.cost)), "{lines}");
    site.write("index", folders(&site));
    site.configure(json(&site, "tune index --folds 2")["config"].as_str().unwrap());
    assert!(micro_f(&site, "index --folds 2") > 95.0);
}

#[test]
#[ignore = "needs libsvm-tools"]
fn each_kernel_classifies_as_libsvm_does() {
    let site = Site::new();
    let tool = |words: &str| {
        let (program, arguments) = words.split_once(' ').unwrap();
        succeeded(
            Command::new(program)
                .args(arguments.split(' '))
                .current_dir(site.path(""))
                .output()
                .unwrap(),
        )
    };
    let rows = rings(900, 3);
    let (train, test) = rows.split_at(rows.match_indices('\n').nth(299).unwrap().0 + 1);
    for (name, rows) in [("all", &rows[..]), ("train", train), ("test", test)] {
        site.write(name, rows);
    }
    site.write("train", tool("svm-scale -l 0 -s ranges train"));
    site.write("test", tool("svm-scale -r ranges test"));
    for (kind, kernel) in
        ["linear", "polynomial --gamma 0.5", "rbf --gamma 0.5", "sigmoid --gamma 0.5"]
            .iter()
            .enumerate()
    {
        tool(&format!("svm-train -t {kind} -c 16 -g 0.5 train model"));
        let printed = tool("svm-predict test model out");
        let theirs: f64 = printed.split([' ', '%']).nth(2).unwrap().parse().unwrap();
        let ours = micro_f(&site, &format!("all --split 300 --cost 16 --learner {kernel}"));
        assert!((ours - theirs).abs() < 0.4, "{kernel}: {ours} {theirs}");
    }
}
