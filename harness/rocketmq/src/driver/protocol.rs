//! The adapter protocol of the RocketMQ suites, for its page.

use lockstride_engine::describe::{AdapterProtocol, Method};
use lockstride_models::rocketmq::adapter::{Consume, Hello, Interrupted, Produce, Produced, Reply, Start, Telemetry};

const ABOUT: &str = r#"One process runs one RocketMQ push consumer. The adapter holds no retry logic: it passes each listener call to the
harness, which decides how long the call lasts and how it ends. Times are in milliseconds.

```text
> {"jsonrpc":"2.0","id":1,"method":"hello","params":{}}
< {"jsonrpc":"2.0","id":1,"result":{"protocol":1,"version":"2.0.3","lacks":{"null":"a listener always returns a status"}}}
> {"jsonrpc":"2.0","id":2,"method":"start","params":{"name_server":"127.0.0.1:40001","group":"g","instance":"c1","topic":"T","expression":"*","listener":"orderly","budget":3}}
< {"jsonrpc":"2.0","id":2,"result":null}
< {"jsonrpc":"2.0","id":1,"method":"consume","params":{"messages":[{"topic":"T","queue_topic":"T","broker":"a","queue_id":0,"offset":0,"id":"AC11","counter":0,"body":"bTA=","flag":0,"tags":"","keys":"","properties":{}}]}}
> {"jsonrpc":"2.0","id":1,"result":{"outcome":"suspend"}}
```

Set the name server's address on every object of the library: with none, RocketMQ's clients ask a public host for one.

The harness never uses a feature that `hello` lists under `lacks`, and a rule that needs it is `unsupported`. A feature is
lacking only if a user cannot ask for it. If the library takes a setting and then ignores it, offer the feature and let the
rules find that."#;

pub fn adapter_protocol() -> AdapterProtocol {
    let methods = vec![
        Method::command::<(), Hello>("hello", "The first request."),
        Method::command::<Start, ()>(
            "start",
            "Start the consumer, and answer once the library's start has returned. Listener calls may come first.",
        ),
        Method::command::<(), ()>(
            "stop",
            "Answer once the library's shutdown has returned. The process stays until its stdin closes.",
        ),
        Method::command::<Produce, Produced>(
            "produce",
            "Send messages with the library's producer. No scenario asks for it.",
        ),
        Method::callback::<Consume, Reply>(
            "consume",
            "The library called the listener. Block it until the answer comes.",
        ),
        Method::notification::<Interrupted>(
            "interrupted",
            "The library interrupted a call. Keep waiting for its answer.",
        ),
        Method::notification::<Telemetry>("telemetry", "The library's telemetry recorded an operation on a message."),
    ];
    AdapterProtocol { about: ABOUT, methods }
}
