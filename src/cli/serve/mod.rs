//! `lockstride serve`.

mod log;
mod world;

use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::PathBuf;
use std::time::SystemTime;

use lockstride::engine::scenario::Scenario;
use lockstride::engine::source::Source;
use lockstride::engine::{Case, Ending, Setting, Subject, Suite};
use lockstride::models::rocketmq::{NAME_SERVER, address_of};
use lockstride::models::{Ledger, Level};
use lockstride::reports::text::plain;
use lockstride::{Error, Verdict};
use lockstride_hosts::Front;
use lockstride_rocketmq::cluster;

use self::world::{CLIENTS, Serve, Topology};
use super::{show, stop_gently_on_signals};

/// As a fresh real broker: no topics yet, and no faults.
const NO_SCENARIO: &str = "duration = '0s'\ntopology.cluster.topics = []";

#[derive(clap::Args)]
pub struct Args {
    /// The name server's address, which is all that clients need. Port 0 takes a free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:9876")]
    listen: SocketAddrV4,
    /// The first broker's port. The others follow it, one by one [default: free ports]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..=65_500))]
    broker_port: Option<u16>,
    /// The address that routes give for brokers [default: that of --listen, or 127.0.0.1 for 0.0.0.0]
    #[arg(long, value_name = "IP")]
    advertise: Option<Ipv4Addr>,
    /// A scenario file with a topology and faults
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Settles the scenario's choices
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

pub fn main(args: Args) -> Result<u8, Error> {
    stop_gently_on_signals()?;
    let source = args.scenario.as_deref().map_or_else(|| Ok(Source::new("serve", NO_SCENARIO)), Source::read)?;
    let case = Scenario::load(source, &[&Serve])?.case(&Serve, args.seed, true)?;

    let mut front = Front::new();
    let mut servers = vec![];
    let ip = *args.listen.ip();
    let advertised = args.advertise.unwrap_or(if ip.is_unspecified() { Ipv4Addr::LOCALHOST } else { ip });
    for (index, (node, address)) in
        (0..).zip(topology(&case)?.nodes().filter_map(|node| Some((node, address_of(node)?))))
    {
        let port = if node == NAME_SERVER {
            args.listen.port()
        } else {
            args.broker_port.map_or(0, |first| first + index - 1)
        };
        let local = SocketAddrV4::new(ip, port);
        let opened = front.open(CLIENTS, address, local, advertised);
        let opened = opened.map_err(|error| Error::Input(format!("cannot listen on {local}: {error}")))?;
        servers.push(if node == NAME_SERVER { format!("name server {opened}") } else { format!("{node} {opened}") });
    }
    let epoch_millis = SystemTime::UNIX_EPOCH.elapsed().ok().map(|now| now.as_millis() as i64);
    let setting = Setting { real_time: true, endless: true, epoch_millis, ..Setting::default() };
    // Whoever dials from now on waits in the listeners' queues for the moment that the cluster takes to set up.
    show(format_args!("ready: {}\n", servers.join(", ")));

    let outcome = Serve.run(&case, &Subject::Reference, &setting, &mut front.into_host());
    let conforms = report(&outcome.ledger);
    match outcome.ending {
        Ending::Harness(message)
        | Ending::Unsupported(message)
        | Ending::Skipped(message)
        | Ending::Target(_, message) => Err(Error::Harness(message)),
        Ending::Finished | Ending::Interrupted => Ok(u8::from(!conforms)),
    }
}

fn topology(case: &Case) -> Result<cluster::Topology, Error> {
    let topology = serde_json::from_value::<Topology>(case.topology.clone().into());
    Ok(topology.map_err(|error| Error::Input(error.to_string()))?.cluster)
}

/// Shows the rules whose conditions arose, and returns whether every MUST among them held.
fn report(ledger: &Ledger) -> bool {
    let checks = |id| ledger.tallies.get(id).map_or(0, |tally| tally.checks);
    let shown: Vec<_> = Serve.rules().iter().filter(|rule| checks(rule.id) > 0).collect();
    for rule in &shown {
        let mut violations = ledger.violations.iter().filter(|violation| violation.rule.id == rule.id).peekable();
        let verdict = match (violations.peek(), rule.level) {
            (None, _) => Verdict::Pass,
            (Some(_), Level::Must) => Verdict::Fail,
            (Some(_), Level::Compat) => Verdict::Differs,
        };
        show(format_args!(
            "{:<6} {:<6} {verdict:<7} {:>7} checks  {}\n",
            rule.id,
            rule.level,
            checks(rule.id),
            rule.title
        ));
        for violation in violations {
            let (expected, observed) = (plain(&violation.breach.expected), plain(&violation.breach.observed));
            show(format_args!("         expected  {expected}\n         observed  {observed}\n"));
        }
    }
    show(format_args!(
        "The wire showed {} of the {} rules for orderly consumers. `lockstride run` judges them all.\n",
        shown.len(),
        Serve.rules().len()
    ));
    ledger.violations.iter().all(|violation| violation.rule.level != Level::Must)
}
