//! Hands the options of `start` to the library, by its builder or by its setters.

use std::collections::BTreeMap;
use std::env::set_var;
use std::sync::Arc;

use rocketmq_client_rust::{
    ClientConfig, ClientRuntime, DefaultMQPushConsumer, DefaultMQPushConsumerBuilder, MQPushConsumer,
};
use rocketmq_model::common::consumer::consume_from_where::ConsumeFromWhere;
use serde::Deserialize;

use crate::listener::Listener;
use crate::{Client, Result};

#[derive(Deserialize)]
pub struct Start {
    #[serde(flatten)]
    client: Client,
    expression: String,
    listener: String,
    way: Option<String>,
    from: Option<String>,
    budget: Option<i32>,
    orderly_budget: Option<i32>,
    suspend_ms: Option<u64>,
    batch: Option<u32>,
    auto_commit: Option<bool>,
    await_termination_ms: Option<u64>,
    #[serde(default)]
    timers_ms: BTreeMap<String, u32>,
}

impl Start {
    pub fn config(&self) -> Result<ClientConfig> {
        if self.orderly_budget.is_some() || self.auto_commit.is_some() {
            return Err("the library has neither an orderly budget nor auto-commit on the consumer".into());
        }
        let mut config = self.client.config()?;
        for (timer, &period) in &self.timers_ms {
            match timer.as_str() {
                "client-lease" => set_var("rocketmq.client.rebalance.lockMaxLiveTime", period.to_string()),
                "renewal" => set_var("rocketmq.client.rebalance.lockInterval", period.to_string()),
                "forced-unlock" => set_var("rocketmq.client.unlockDelayTimeMills", period.to_string()),
                "rebalance" => set_var("rocketmq.client.rebalance.waitInterval", period.to_string()),
                "route-poll" => config.poll_name_server_interval = period,
                "heartbeat" => config.heartbeat_broker_interval = period,
                "commit" => config.persist_consumer_offset_interval = period,
                _ => return Err(format!("the library has no timer {timer}").into()),
            }
        }
        Ok(config)
    }

    pub async fn run(self, runtime: Arc<ClientRuntime>, config: ClientConfig) -> Result<DefaultMQPushConsumer> {
        // The address always goes through the builder: the consumer's setter does not reach the part that dials.
        let builder =
            DefaultMQPushConsumer::builder(runtime).client_config(config).consumer_group(self.client.group.as_str());
        let mut consumer = match self.way.as_deref() {
            None | Some("builder") => self.by_builder(builder).build(),
            Some("setter") => self.by_setters(builder.build()),
            Some(way) => return Err(format!("options cannot be set by {way}").into()),
        };
        consumer.subscribe(self.client.topic.as_str(), self.expression.as_str()).await?;
        if self.listener == "orderly" {
            consumer.register_message_listener_orderly(Listener);
        } else {
            consumer.register_message_listener_concurrently(Listener);
        }
        consumer.start().await?;
        Ok(consumer)
    }

    fn policy(&self) -> Option<ConsumeFromWhere> {
        match self.from.as_deref()? {
            "first" => Some(ConsumeFromWhere::ConsumeFromFirstOffset),
            _ => Some(ConsumeFromWhere::ConsumeFromLastOffset),
        }
    }

    fn by_builder(&self, mut builder: DefaultMQPushConsumerBuilder) -> DefaultMQPushConsumerBuilder {
        if let Some(policy) = self.policy() {
            builder = builder.consume_from_where(policy);
        }
        if let Some(budget) = self.budget {
            builder = builder.max_reconsume_times(budget);
        }
        if let Some(time) = self.suspend_ms {
            builder = builder.suspend_current_queue_time_millis(time);
        }
        if let Some(size) = self.batch {
            builder = builder.consume_message_batch_max_size(size);
        }
        if let Some(time) = self.await_termination_ms {
            builder = builder.await_termination_millis_when_shutdown(time);
        }
        builder
    }

    fn by_setters(&self, mut consumer: DefaultMQPushConsumer) -> DefaultMQPushConsumer {
        if let Some(policy) = self.policy() {
            consumer.set_consume_from_where(policy);
        }
        if let Some(budget) = self.budget {
            consumer.set_max_reconsume_times(budget);
        }
        if let Some(time) = self.suspend_ms {
            consumer.set_suspend_current_queue_time_millis(time);
        }
        if let Some(size) = self.batch {
            consumer.set_consume_message_batch_max_size(size);
        }
        if let Some(time) = self.await_termination_ms {
            consumer.set_await_termination_millis_when_shutdown(time);
        }
        consumer
    }
}
