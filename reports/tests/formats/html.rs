//! The HTML report, in a browser.

use lockstride_reports::html;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::sample::{HOSTILE, results};

const ROWS: &str = "[...document.querySelectorAll('tbody th a')].filter(a => a.checkVisibility()).map(a => a.text)";

fn choose(browser: &mut Browser, filter: &str, value: &str) -> Value {
    let input = "dispatchEvent(new Event('input', {bubbles: true}))";
    browser.evaluate(&format!("filters.{filter}.value = '{value}'; filters.{filter}.{input}; {ROWS}"))
}

#[test]
fn the_page_filters_and_opens_a_finding_with_no_error_and_no_request() {
    let Some(mut browser) = Browser::open(&html::render(&results(HOSTILE))) else { return };
    assert_eq!(choose(&mut browser, "suite", "toy").as_array().unwrap().len(), 6);
    assert_eq!(choose(&mut browser, "level", "COMPAT"), json!(["T-4", "T-6"]));
    assert_eq!(choose(&mut browser, "verdict", "differs"), json!(["T-4"]));
    browser.evaluate("filters.reset(); filters.text.focus()");
    browser.call("Input.insertText", json!({"text": "refusal"}));
    assert_eq!(browser.evaluate(ROWS), json!(["T-2"]));

    browser.evaluate("document.querySelector('td a.fail').focus()");
    browser.call(
        "Input.dispatchKeyEvent",
        json!({"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}),
    );
    let opened = browser.evaluate("document.activeElement.closest('details[open]').innerText");
    for part in
        ["Statement 2", "m0 is delivered again", "RULE BROKEN", "lockstride replay", "<script>alert(1)</script>"]
    {
        assert!(opened.as_str().unwrap().contains(part), "{part} is not in {opened}");
    }
    let case = browser.evaluate("JSON.parse(document.querySelector('details[open] button + pre').textContent)");
    assert_eq!(case["steps"][0], HOSTILE);
    assert_eq!(browser.evaluate("document.scripts.length"), 1);

    let phone = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360, "the page scrolls sideways");
    assert_eq!(browser.complaints(), [&Value::Null; 0]);
}
