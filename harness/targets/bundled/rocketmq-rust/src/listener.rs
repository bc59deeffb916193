//! A listener that asks the harness what to do.

use std::collections::BTreeMap;

use base64::prelude::{Engine, BASE64_STANDARD};
use rocketmq_client_rust::{
    ClientError, ClientResult, ConsumeConcurrentlyContext, ConsumeConcurrentlyStatus, ConsumeOrderlyContext,
    ConsumeOrderlyStatus, MessageListenerConcurrently, MessageListenerOrderly,
};
use rocketmq_model::common::message::{message_ext::MessageExt, message_queue::MessageQueue, MessageTrait};
use serde::Deserialize;
use serde_json::{json, Value};

use crate::harness;

const SCRIPTED: &str = "the scenario fails this call";

pub struct Listener;

#[derive(Deserialize)]
struct Reply {
    outcome: String,
    suspend_ms: Option<i64>,
    auto_commit: Option<bool>,
}

impl MessageListenerOrderly for Listener {
    #[allow(deprecated)] // Commit and Rollback are deprecated, but users can still return them.
    fn consume_message(
        &self,
        messages: &[&MessageExt],
        context: &mut ConsumeOrderlyContext,
    ) -> ClientResult<ConsumeOrderlyStatus> {
        let reply = ask(messages, context.get_message_queue());
        if let Some(time) = reply.suspend_ms {
            context.set_suspend_current_queue_time_millis(time);
        }
        if let Some(on) = reply.auto_commit {
            context.set_auto_commit(on);
        }
        match reply.outcome.as_str() {
            "success" => Ok(ConsumeOrderlyStatus::Success),
            "suspend" => Ok(ConsumeOrderlyStatus::SuspendCurrentQueueAMoment),
            "commit" => Ok(ConsumeOrderlyStatus::Commit),
            "rollback" => Ok(ConsumeOrderlyStatus::Rollback),
            outcome => Err(without_status(outcome)),
        }
    }
}

impl MessageListenerConcurrently for Listener {
    fn consume_message(
        &self,
        messages: &[&MessageExt],
        context: &ConsumeConcurrentlyContext,
    ) -> ClientResult<ConsumeConcurrentlyStatus> {
        match ask(messages, context.get_message_queue()).outcome.as_str() {
            "success" => Ok(ConsumeConcurrentlyStatus::ConsumeSuccess),
            "reconsume-later" => Ok(ConsumeConcurrentlyStatus::ReconsumeLater),
            outcome => Err(without_status(outcome)),
        }
    }
}

fn without_status(outcome: &str) -> ClientError {
    match outcome {
        "error" => ClientError::service_failed(SCRIPTED),
        "panic" => panic!("{SCRIPTED}"),
        _ => harness::give_up(&format!("this listener cannot end with {outcome}")),
    }
}

fn ask(messages: &[&MessageExt], queue: &MessageQueue) -> Reply {
    let deliveries: Vec<Value> = messages.iter().map(|message| describe(message, queue)).collect();
    harness::request("consume", json!({ "messages": deliveries }))
}

fn describe(message: &MessageExt, queue: &MessageQueue) -> Value {
    let properties: BTreeMap<&str, &str> =
        message.properties().iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    json!({
        "topic": message.topic().as_str(),
        "queue_topic": queue.topic().as_str(),
        "broker": queue.broker_name().as_str(),
        "queue_id": queue.queue_id(),
        "offset": message.queue_offset(),
        "id": message.msg_id().as_str(),
        "counter": message.reconsume_times(),
        "body": BASE64_STANDARD.encode(message.body().unwrap_or_default()),
        "flag": message.flag(),
        "tags": message.get_tags().unwrap_or_default().as_str(),
        "keys": message.get_keys().unwrap_or_default().as_str(),
        "properties": properties,
    })
}
