//! RocketMQ's messages, servers and adapter protocol.

use lockstride_models::NodeName;
use lockstride_models::rocketmq::adapter::{Delivery, Feature, Listener, Outcome};
use lockstride_models::rocketmq::*;
use serde_json::json;

use crate::read;

#[test]
fn copies_of_properties_change_apart() {
    let original: Properties = [("a", "1"), ("b", "2")].into_iter().collect();
    let mut copy = original.clone();
    copy.set("c", "3");
    copy.remove("a");
    assert_eq!(Vec::from_iter(original.iter()), [("a", "1"), ("b", "2")]);
    assert_eq!(Vec::from_iter(copy.iter()), [("b", "2"), ("c", "3")]);
}

#[test]
fn an_offset_id_holds_the_store_host_and_the_physical_offset() {
    let message: Message = read(json!({
        "queue": Queue::new("T", "a", 0), "queue_offset": 0, "physical_offset": 255, "flag": 0, "sys_flag": 0,
        "born_time": 0, "born_host": "10.0.0.1:1", "store_time": 0, "store_host": "127.0.0.1:10911",
        "reconsume_times": 0, "body": [], "properties": {},
    }));
    assert_eq!(message.offset_id(), "7F00000100002A9F00000000000000FF");
}

#[test]
fn a_broker_name_has_four_processes() {
    assert_eq!([3, 4].map(|replica| broker_node(1, replica)), [Some(NodeName::fixed("b3")), None]);
    assert_eq!(["b3", "b4"].map(|name| Some(address_of(NodeName::fixed(name))?.port())), [Some(11041), None]);
}

#[test]
fn an_outcome_of_the_other_listener_is_a_feature() {
    let features = [Listener::Orderly, Listener::Concurrent].map(|listener| Outcome::Suspend.feature(listener));
    assert_eq!(features, [None, Some(Feature::ConcurrentSuspend)]);
}

#[test]
fn an_adapter_has_all_that_it_does_not_lack() {
    let hello: adapter::Hello = read(json!({"protocol": 1, "version": "1", "lacks": {"batch": "one at a time"}}));
    assert_eq!([Feature::Batch, Feature::Null].map(|feature| hello.has(feature)), [false, true]);
}

#[test]
fn a_body_travels_as_base64() {
    let saved = json!(Delivery { body: "m1".into(), ..Delivery::default() });
    assert_eq!(saved["body"], "bTE=");
    assert_eq!(read::<Delivery>(saved).body, "m1");
}

#[test]
fn empty_lists_are_put_into_words() {
    let heartbeat = json!({"heartbeat": {"client": "c", "consumers": [], "producer_groups": []}});
    assert_eq!(read::<Request>(heartbeat).to_string(), "heartbeat as a producer");
    assert_eq!(Answer::success(Kind::Members, Reply::Members([].into())).to_string(), "members are none");
}
