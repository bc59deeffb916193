//! Headless Chromium, driven over a pipe.

#[path = "../../../tests/support/skip.rs"]
mod skip;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    /// What the page has reported unasked.
    events: Vec<Value>,
    folder: TempDir,
}

impl Browser {
    /// Gives nothing, and says so, on a machine without Chromium.
    pub fn open(html: &str) -> Option<Browser> {
        let found =
            ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(|name| which::which(name).ok());
        let Some(program) = found else {
            return skip::skip("the browser", "install Chromium, as with `apt install chromium`");
        };
        let folder = tempfile::tempdir().unwrap();
        // The protocol runs on descriptors 3 and 4. Chromium refuses to start as root with its sandbox on.
        let script =
            r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
        let mut command = Command::new("sh");
        command.args(["-c", script, "sh"]).arg(program).args(FLAGS.split_whitespace());
        command
            .args(["--host-resolver-rules=MAP * ~NOTFOUND", &format!("--user-data-dir={}", folder.path().display())]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Browser { child, answers, session: Value::Null, calls: 0, events: vec![], folder };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = attached["sessionId"].clone();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let page = browser.folder.path().join("report.html");
        std::fs::write(&page, html).unwrap();
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser.evaluate("new Promise(done => document.readyState == 'complete' ? done() : onload = () => done())");
        Some(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = vec![];
            self.answers.read_until(0, &mut bytes).unwrap();
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(b"\0").expect("Chromium ended")).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// Console output, errors, dialogs, and requests for anything but the page itself.
    pub fn complaints(&self) -> Vec<&Value> {
        let complains = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => {
                let url = event["params"]["request"]["url"].as_str().unwrap_or_default();
                !url.ends_with("/report.html") && !url.starts_with("data:")
            }
            method => ["exceptionThrown", "consoleAPICalled", "entryAdded", "DialogOpening"]
                .iter()
                .any(|kind| method.ends_with(kind)),
        };
        self.events.iter().filter(complains).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends when its pipe closes, which `wait` does.
        self.child.wait().ok();
    }
}
