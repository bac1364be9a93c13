//! Real Chromium, driven over WebDriver. It can reach nothing but loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::visitor::exchange;
use super::wait_for;

/// A name that leads to loopback, as one does that has been rebound.
pub const REBOUND: &str = "rebound.test";

pub struct Browser {
    driver: Child,
    address: String,
    session: String,
}

impl Browser {
    pub fn start() -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver, from Debian's chromium-driver");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let mut browser = Self {
            driver,
            address: format!("127.0.0.1:{}", port.unwrap()),
            session: String::new(),
        };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --hide-scrollbars";
        let rules = format!(
            "--host-resolver-rules=MAP {REBOUND} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        );
        // As root, Chromium does not start with its sandbox.
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let flags: Vec<_> = flags.split(' ').chain([rules.as_str()]).chain(as_root).collect();
        let wishes = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let started =
            browser.call("", json!({ "capabilities": { "alwaysMatch": wishes } })).unwrap();
        browser.session = format!("/{}", started["sessionId"].as_str().unwrap());
        browser.resize(1280, 800);
        browser
    }

    fn call(&self, command: &str, arguments: Value) -> Result<Value, String> {
        let request = format!("POST /session{}{command}", self.session);
        let answer = exchange(
            &self.address,
            &request,
            &["Content-Type: application/json"],
            &arguments.to_string(),
        );
        if answer.status != 200 {
            return Err(answer.body);
        }
        Ok(serde_json::from_str::<Value>(&answer.body).unwrap()["value"].take())
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": parameters })).unwrap()
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    #[track_caller]
    pub fn go(&self, link: &str) {
        self.call("/url", json!({ "url": link })).unwrap();
    }

    fn try_value(&self, expression: &str) -> Result<Value, String> {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.try_value(expression).unwrap()
    }

    /// Waits until a page that has this text has loaded, and returns all its text.
    #[track_caller]
    pub fn wait_for_text(&self, piece: &str) -> String {
        wait_for(piece, || {
            let text = self
                .try_value("document.readyState == 'complete' && document.body.innerText")
                .ok()?;
            text.as_str().filter(|text| text.contains(piece)).map(str::to_owned)
        })
    }

    /// Clicks the link or button that has this text.
    #[track_caller]
    pub fn click(&self, text: &str) {
        let path = format!("(//a|//button)[contains(., '{text}')]");
        let found = self.call("/element", json!({ "using": "xpath", "value": path })).unwrap();
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/click"), json!({})).unwrap();
    }

    /// Presses keys, wherever the focus is. A line break is Enter.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let keys = keys.replace('\n', "\u{e007}");
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard =
            json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Value>() });
        self.call("/actions", json!({ "actions": [keyboard] })).unwrap();
    }

    /// The errors and warnings of pages since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.call("/se/log", json!({ "type": "browser" })).unwrap();
        let entries = entries.as_array().unwrap().iter().filter(|entry| entry["level"] != "DEBUG");
        entries.map(|entry| entry["message"].to_string()).collect()
    }

    /// The window, as a PNG.
    pub fn screenshot(&self) -> Vec<u8> {
        let shot = self.devtools("Page.captureScreenshot", json!({}));
        encodify::base64::STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        exchange(&self.address, &format!("DELETE /session{}", self.session), &[], "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
