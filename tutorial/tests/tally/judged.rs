//! The same client, judged by the suite.

use lockstride::reports::Replay;
use lockstride::reports::terminal::FindingReport;
use lockstride::{Budget, Error, Registry, Run, Status};
use lockstride_turmoil::{Exit, Harness};
use tally::Tally;
use tally::client::Client;

async fn adapter(harness: Harness, mended: bool) -> Exit {
    let mut client = Client::default();
    loop {
        let request = harness.request().await?;
        let server: String = request.params()?;
        request.answer(&if mended { client.add_mended(&server).await } else { client.add(&server).await });
    }
}

fn judge(mended: bool) -> Run {
    let client = lockstride_turmoil::host(&["tally"], move |harness| adapter(harness, mended));
    Run::own("my-client", client).registry(Registry::bundled().with(Tally))
}

#[test]
fn the_mended_client_conforms() {
    judge(true).seeds(5).assert_conforms();
}

#[test]
fn the_bug_is_found_shrunk_and_replayed() -> Result<(), Error> {
    let results = &judge(false).run()?;
    let (target, finding) = (&results.targets[0], &results.targets[0].findings[0]);
    assert_eq!((finding.rule.as_str(), finding.replay), ("TL-1", Replay::Replayed));
    assert!(finding.steps < finding.steps_before_shrinking);
    println!("{}", FindingReport { results, target, finding });
    Ok(())
}

#[test]
fn the_search_finds_the_bug_with_no_script() -> Result<(), Error> {
    assert_eq!(judge(false).jobs(1).fuzz(Budget::Runs(10))?.status(), Status::Fails);
    Ok(())
}

#[test]
fn the_rules_pass_the_reference_and_catch_each_planted_bug() -> Result<(), Error> {
    let run = Run::new("reference").registry(Registry::bundled().with(Tally)).suite("tally");
    assert_eq!(run.fuzz(Budget::Runs(500))?.status(), Status::Conforms);
    assert!(run.selftest()?.passed());
    Ok(())
}

#[test]
fn a_finding_does_not_send_its_reader_to_the_command_line() -> Result<(), Error> {
    let results = Run::new("mutant:tally-new-key").registry(Registry::bundled().with(Tally)).run()?;
    let command = &results.targets[0].findings[0].command;
    assert!(command.starts_with(r#"Run::new("mutant:tally-new-key").registry(..)"#), "{command}");
    Ok(())
}
