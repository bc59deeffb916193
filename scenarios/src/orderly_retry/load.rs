//! How much a whole case may publish. Each step has limits of its own, but a few lines can repeat one.

use lockstride_engine::{Case, Mistake};
use lockstride_rocketmq::driver::Publish;
use serde::Deserialize;
use serde_json::Value;

use super::op::Topology;

const MOST_MESSAGES: u64 = 1_000_000;
const MOST_MIB: u64 = 512;
/// Roughly what a property takes in memory beside its text.
const PROPERTY_BYTES: usize = 64;

/// For a case whose topology and steps have been checked one by one.
pub fn check_load(case: &Case) -> Result<(), Mistake> {
    let Ok(Topology { cluster, .. }) = Topology::deserialize(&case.topology) else { return Ok(()) };
    let resized = case.steps.iter().filter(|step| step.action == "set-topic");
    let queues = resized.filter_map(|step| step.fields.get("queues").and_then(Value::as_u64));
    let queues = queues.fold(cluster.queues as u64, u64::max);
    let (mut messages, mut bytes) = (0, 0);
    for (index, step) in case.steps.iter().enumerate().filter(|(_, step)| step.action == "publish") {
        let Ok(publish) = Publish::deserialize(&step.fields) else { continue };
        let brokers = if publish.broker.is_some() { 1 } else { cluster.brokers as u64 };
        let count = u64::from(publish.count) * brokers * if publish.queue.is_some() { 1 } else { queues };
        let properties = publish.properties.iter().map(|(name, value)| name.len() + value.len() + PROPERTY_BYTES);
        messages += count;
        bytes += count * (u64::from(publish.size) + properties.sum::<usize>() as u64);
        if messages > MOST_MESSAGES || bytes > MOST_MIB << 20 {
            let message = format!("a case publishes at most {MOST_MESSAGES} messages and {MOST_MIB} MiB");
            return Err(Mistake { step: Some(index), path: vec!["do".into()], message });
        }
    }
    Ok(())
}
