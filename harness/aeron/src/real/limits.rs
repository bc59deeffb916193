//! What cannot be done to real Aeron. Knowing it beforehand spares the start of programs that could not finish a case.

use lockstride_engine::{Case, Setting, Step, Subject};
use lockstride_models::Time;
use lockstride_models::journal_ordering::{JO_1, JO_25};

use super::cluster::NODE;

/// After 10 s without a sign of life, Aeron's clients and driver give each other up for good.
const LONGEST_STANDSTILL: Time = Time::secs(8);
const FAULTS: [&str; 4] = ["crash", "restart", "pause", "partition"];

/// Why `case` cannot be run on this subject, if it cannot.
pub fn lacks(case: &Case, subject: &Subject, setting: &Setting, has_private_network: bool) -> Option<&'static str> {
    let Subject::Real(programs) = subject else { return None };
    if case.role == JO_25.role {
        return None;
    } else if !has_private_network {
        return Some("Aeron gets fixed addresses and ports, so it needs the full sandbox (see `lockstride doctor`)");
    } else if longest_standstill(case) > LONGEST_STANDSTILL {
        return Some("real Aeron does not outlive pauses and stalls that last more than 8 s on end");
    }
    let has_own_engine = case.role == JO_1.role && !programs.contains_key(NODE);
    case.steps.iter().find_map(|step| match step.action.as_str() {
        action if step.is_fault() && !FAULTS.contains(&action) => {
            Some("real Aeron takes only crash, restart, pause and partition")
        }
        _ if kind(step) == "partition" && setting.real_time => Some("a partition of UDP needs virtual time"),
        "purge" => Some("a real node's retention cannot be started from outside"),
        "strike" if has_own_engine => Some("only Lockstride's engine tells which node leads"),
        "snapshot" | "stall-archive" | "reconnect" if has_own_engine => {
            Some("only Lockstride's engine takes orders to snapshot, stall or reconnect")
        }
        _ => None,
    })
}

fn kind(step: &Step) -> &str {
    step.fields.get("with").and_then(|blow| blow.as_str()).unwrap_or(&step.action)
}

/// Steps that overlap count as one, since it is not known beforehand which node each strikes.
fn longest_standstill(case: &Case) -> Time {
    let span = |step: &Step| {
        let length = step.fields.get("for").and_then(|length| serde_json::from_value(length.clone()).ok());
        (step.at, step.at + length.unwrap_or(Time::NEVER).min(case.duration - step.at))
    };
    let standstills = case.steps.iter().filter(|step| ["pause", "stall-archive"].contains(&kind(step)));
    let mut spans: Vec<_> = standstills.filter(|step| step.at < case.duration).map(span).collect();
    spans.sort_unstable();
    let (mut since, mut until, mut longest) = (Time::ZERO, Time::ZERO, Time::ZERO);
    for (start, end) in spans {
        since = if start > until { start } else { since };
        until = until.max(end);
        longest = longest.max(until - since);
    }
    longest
}
