//! What a real kernel takes in its stride must not be blamed on the client.

use lockstride::models::rocketmq::adapter::{Hello, PROTOCOL, Start};
use lockstride::{Registry, engine};
use lockstride_turmoil::{Exit, Harness, World, join};
use tokio::task::JoinSet;
use turmoil::net::TcpStream;

async fn dial_a_hundred_times(harness: Harness) -> Exit {
    harness.request().await?.answer(&Hello { protocol: PROTOCOL, version: "1".into(), lacks: [].into() });
    let start: Start = harness.request().await?.params()?;
    let dials: JoinSet<_> = (0..100).map(|_| TcpStream::connect(start.name_server.to_string())).collect();
    let opened = dials.join_all().await.into_iter().flatten().count();
    Err(format!("{opened} are open").into())
}

fn ending(builder: fn(&World) -> turmoil::Builder) -> String {
    let registry = Registry::bundled();
    let suite = &**registry.suite("orderly-retry").unwrap();
    let case = engine::scenario::Scenario::bundled(suite).unwrap()[0].case(suite, 1, false).unwrap();
    let client = join(&[], move |world| {
        let mut sim = builder(&world).build();
        world.play(&mut sim, dial_a_hundred_times)
    });
    format!("{:?}", client.play(suite, &case, &Default::default()).ending)
}

#[test]
fn many_connections_in_one_tick_are_accepted() {
    assert!(ending(|_| turmoil::Builder::new()).contains("buffer full"), "turmoil no longer needs the capacity");
    assert!(ending(|world| world.builder()).contains("100 are open"));
}
