//! Adapters that do anything but their job. None may pass, and each is told what it did.

use lockstride::models::Misconduct;
use lockstride::{Run, Status};

use crate::runtime::{Exit, Harness, host};

#[track_caller]
fn is_told<F: Future<Output = Exit> + 'static>(adapter: fn(Harness) -> F, misconduct: Misconduct, words: &str) {
    let results = Run::own("mine", host(&["orderly-retry"], adapter)).scenario("in-order").run().unwrap();
    assert_eq!(results.status(), Status::Incomplete);
    let problem = &results.targets[0].problems[0];
    assert_eq!(problem.misconduct, Some(misconduct));
    assert!(problem.message.contains(words), "{}", problem.message);
}

#[test]
fn a_panic_or_an_error_is_a_crash() {
    is_told(|_| async { panic!("oh no") }, Misconduct::Crash, "c1 ended with a panic: oh no");
    is_told(|_| async { Err("oh no".into()) }, Misconduct::Crash, "c1 ended with the error: oh no");
}

#[test]
fn silence_is_a_hang() {
    is_told(|_| std::future::pending(), Misconduct::Hang, "has not answered `hello`");
}

#[test]
fn a_wrong_answer_is_quoted() {
    let adapter = |harness: Harness| async move {
        harness.request().await?.answer(&"hi");
        std::future::pending().await
    };
    is_told(adapter, Misconduct::Junk, "sent      \"hi\"");
}

#[test]
fn a_refusal_is_passed_on() {
    let adapter = |harness: Harness| async move {
        let request = harness.request().await?;
        let message = format!("no {} today", request.method());
        request.refuse(&message);
        std::future::pending().await
    };
    is_told(adapter, Misconduct::Crash, "no hello today");
}
