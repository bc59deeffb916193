//! What the harness and the suite's adapters say to each other.

use lockstride_engine::describe::{AdapterProtocol, Method};
use lockstride_models::journal_ordering::JournalEntry;
use lockstride_models::journal_ordering::history::{Applied, Command, Deposit, Hold, Position, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const ABOUT: &str = "\
Each method belongs to one of a target file's programs, which its text names first. A team writes a `reader` or a \
`consumer`. The other three adapters are those of the bundled target `aeron`.

A **reader** replays real Aeron Archives by itself. It asks for `position` at the start of each epoch, and sends \
`forward` for each entry that it passes on:

```text
<- {\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"position\"}
-> {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"watermark\":0,\"lastTradeId\":0}}
<- {\"jsonrpc\":\"2.0\",\"method\":\"forward\",\"params\":{\"type\":\"terminal\",\"egressSeq\":192,\"orderId\":7,\
\"userId\":102,\"marketId\":1,\"status\":\"CANCELLED\",\"timestamp\":1893456000040,\"omsOrderId\":0}}
```

A reader that halts must keep running, and answering, because an exit counts as a crash.

A **consumer** gets one request at a time, `state` first, and answers each with all that it then holds. It keeps its \
snapshots in `{home}`.

Ids and amounts are 64-bit integers.";

#[derive(Deserialize, JsonSchema)]
pub struct Snapshotted {
    /// In the cluster's log.
    pub position: i64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Acknowledged {
    /// Of the command.
    pub id: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Record {
    /// Each in hexadecimal.
    pub messages: Vec<String>,
}

pub fn adapter_protocol() -> AdapterProtocol {
    let methods = vec![
        Method::callback::<(), Position>(
            "position",
            "`reader`: begins an epoch. The answer waits while the consumer is away.",
        ),
        Method::notification::<JournalEntry>(
            "forward",
            "`reader`: one entry, with the fields as the reader decoded them. An OMS id that is left out is 0.",
        ),
        Method::command::<(), ()>(
            "disconnect",
            "`reader`: the connection to the consumer has broken. What is forwarded before the next `position` is lost.",
        ),
        Method::command::<(), State>("state", "`consumer`: the first request after each start. It changes nothing."),
        Method::command::<Deposit, State>("deposit", "`consumer`: adds to an available balance."),
        Method::command::<Hold, State>("hold", "`consumer`: moves money from available to locked, for one order."),
        Method::command::<JournalEntry, State>(
            "apply",
            "`consumer`: settles a trade or takes a terminal. In layout A, the OMS ids are 0.",
        ),
        Method::command::<(), State>(
            "save",
            "`consumer`: takes a snapshot. After a crash it must come back in this state, or in a later one.",
        ),
        Method::notification::<()>(
            "ready",
            "`node-adapter`: its journal is being recorded. `load-adapter`: it has a session with the cluster.",
        ),
        Method::notification::<()>("leads", "`node-adapter`: it has become the leader."),
        Method::notification::<Applied>("applied", "`node-adapter`: the cluster has handed its service a command."),
        Method::command::<(), ()>("snapshot", "`node-adapter`: as the leader, has the cluster take a snapshot."),
        Method::notification::<Snapshotted>("snapshotted", "`node-adapter`: its service has taken a snapshot."),
        Method::command::<(), ()>("stall", "`node-adapter`: holds up its journal's Archive."),
        Method::command::<(), ()>("resume", "`node-adapter`: lets that Archive go on."),
        Method::command::<(), ()>(
            "open",
            "`node-adapter` and `archive`: ends the journal's recording, if there is one, and begins another.",
        ),
        Method::command::<Record, ()>("record", "`archive`: publishes messages, and answers once they are recorded."),
        Method::command::<Command, ()>("submit", "`load-adapter`: sends a command once, after those given before."),
        Method::notification::<Acknowledged>("acknowledged", "`load-adapter`: the cluster has answered a command."),
    ];
    AdapterProtocol { about: ABOUT, methods }
}
