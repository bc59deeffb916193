//! Lets Lockstride drive rocketmq-client-rust. It only calls the library: the harness decides how each listener call ends.
#![recursion_limit = "512"]

mod consumer;
mod harness;
mod listener;

use std::net::SocketAddr;
use std::sync::Arc;

use rocketmq_client_rust::{ClientConfig, ClientRuntime, DefaultMQProducer, DefaultMQPushConsumer, TelemetryHandle};
use rocketmq_model::common::message::message_single::Message;
use rocketmq_runtime::{RuntimeConfig, RuntimeOwner};
use serde::Deserialize;
use serde_json::{json, Value};
use tracing_subscriber::filter::LevelFilter;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The library sizes its pools, and so how many listener calls run at once, by the CPU count. This is a small server's.
const CPUS: usize = 8;

/// What consumers and producers both need.
#[derive(Deserialize)]
struct Client {
    name_server: SocketAddr,
    group: String,
    instance: String,
    topic: String,
}

#[derive(Deserialize)]
struct Produce {
    #[serde(flatten)]
    client: Client,
    count: u32,
}

struct Runtime {
    owner: RuntimeOwner,
    client: Arc<ClientRuntime>,
}

#[derive(Default)]
struct Adapter {
    runtime: Option<Runtime>,
    consumer: Option<DefaultMQPushConsumer>,
}

fn main() {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).with_max_level(LevelFilter::ERROR).init();
    let mut adapter = Adapter::default();
    for command in harness::commands() {
        harness::answer(command.id, adapter.handle(&command.method, command.params));
    }
}

impl Adapter {
    fn handle(&mut self, method: &str, params: Value) -> Result<Value> {
        match method {
            "hello" => Ok(hello()),
            "produce" => {
                let order: Produce = serde_json::from_value(params)?;
                let config = order.client.config()?;
                let runtime = self.runtime()?;
                runtime.owner.block_on(produce(runtime.client.clone(), config, order))
            }
            "start" if self.consumer.is_some() => Err("one process runs one consumer".into()),
            "start" => {
                let start: consumer::Start = serde_json::from_value(params)?;
                let config = start.config()?;
                let runtime = self.runtime()?;
                self.consumer = Some(runtime.owner.block_on(start.run(runtime.client.clone(), config))?);
                Ok(Value::Null)
            }
            "stop" => {
                let (runtime, consumer) =
                    self.runtime.as_ref().zip(self.consumer.as_mut()).ok_or("no consumer was started")?;
                runtime.owner.block_on(consumer.shutdown());
                Ok(Value::Null)
            }
            _ => Err(format!("unknown method {method}").into()),
        }
    }

    /// Made on first use, so that the environment is set before the library has threads.
    fn runtime(&mut self) -> Result<&Runtime> {
        let runtime = match self.runtime.take() {
            Some(runtime) => runtime,
            None => {
                let config = RuntimeConfig { worker_threads: 2, ..RuntimeConfig::for_parallelism("adapter", CPUS) };
                let owner = RuntimeOwner::plan(config)?.build()?;
                let context = owner.root_context().component("client");
                let client = owner
                    .block_on(async { ClientRuntime::try_new(context, Default::default(), TelemetryHandle::noop()) })?;
                Runtime { owner, client }
            }
        };
        Ok(self.runtime.insert(runtime))
    }
}

impl Client {
    /// Without an address the library would ask a public host for one.
    fn config(&self) -> Result<ClientConfig> {
        if !self.name_server.ip().is_loopback() {
            return Err(format!("the name server {} is not a loopback IP:PORT", self.name_server).into());
        }
        std::env::set_var("NAMESRV_ADDR", self.name_server.to_string());
        Ok(ClientConfig {
            namesrv_addr: Some(self.name_server.to_string().into()),
            client_ip: Some("127.0.0.1".into()),
            instance_name: self.instance.as_str().into(),
            ..ClientConfig::default()
        })
    }
}

fn hello() -> Value {
    const READ_ONLY_CONTEXT: &str =
        "a concurrent listener gets its context by shared reference, so it cannot set anything";
    // The library has no constant for its version.
    let mut lock = include_str!("../Cargo.lock").lines().skip_while(|line| *line != r#"name = "rocketmq-client-rust""#);
    let version = lock.nth(1).and_then(|line| line.split('"').nth(1));
    json!({"protocol": 1, "version": version, "lacks": {
        "config": "the crate does not export its ConsumerConfig",
        "null": "a Rust listener always returns a status or an error",
        "orderly-reconsume-later": "an orderly listener cannot return ReconsumeLater",
        "concurrent-suspend": "a concurrent listener cannot suspend its queue",
        "consumer-auto-commit": "auto-commit is set on a call's context, not on the consumer",
        "delay-level": READ_ONLY_CONTEXT,
        "ack-index": READ_ONLY_CONTEXT,
        "set-counter": "a listener gets its messages by shared reference, so it cannot set reconsume_times",
        "delivery-attempt": "messages have no delivery attempt apart from reconsume_times",
        "orderly-budget": "both kinds of listener share max_reconsume_times",
        "sharding-key": "the consumer does not order messages by sharding key",
        "telemetry": "the client's telemetry records listener calls, not handovers",
        "interrupt": "a listener runs on a blocking thread, which a shutdown cannot interrupt",
    }})
}

async fn produce(runtime: Arc<ClientRuntime>, config: ClientConfig, order: Produce) -> Result<Value> {
    let mut producer =
        DefaultMQProducer::builder(runtime).client_config(config).producer_group(order.client.group).build();
    producer.start().await?;
    let mut ids = Vec::new();
    for n in 0..order.count {
        let message =
            Message::builder().topic(order.client.topic.as_str()).body_slice(format!("m{n}").as_bytes()).build()?;
        let sent = producer.send(message).await?.and_then(|sent| sent.msg_id);
        ids.push(sent.ok_or("the library gave no message id")?.to_string());
    }
    producer.shutdown().await;
    Ok(json!({ "ids": ids }))
}
