//! A world in a simulation that the user already has.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use lockstride::Run;
use lockstride_turmoil::{World, join};
use turmoil::net::{TcpListener, TcpStream};

use crate::reference_adapter::adapter;

fn judge(test: fn(World) -> lockstride::engine::Outcome) -> Run {
    Run::own("mine", join(&["orderly-retry"], test)).scenario("consumer-crash")
}

#[test]
fn the_client_reaches_the_users_hosts_and_their_simulation_goes_on_afterwards() {
    let run = judge(|world| {
        let visits = Rc::new(Cell::new(0));
        let mut sim = world.builder().simulation_duration(Duration::MAX).build();
        let counted = visits.clone();
        sim.host("registry", move || {
            let visits = counted.clone();
            async move {
                let listener = TcpListener::bind("0.0.0.0:80").await?;
                loop {
                    listener.accept().await?;
                    visits.set(visits.get() + 1);
                }
            }
        });
        sim.client("earlier", async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            Ok(())
        });
        sim.run().unwrap();

        let outcome = world.play(&mut sim, |harness| async {
            TcpStream::connect("registry:80").await?;
            adapter(harness, None).await
        });
        let by_consumers = visits.get();
        assert!(by_consumers >= 2, "a consumer started again after its crash");

        sim.client("later", async { Ok(TcpStream::connect("registry:80").await.map(drop)?) });
        sim.run().unwrap();
        assert_eq!(visits.get(), by_consumers + 1);
        outcome
    });
    run.cases(tempfile::tempdir().unwrap().path()).assert_conforms();
}

#[test]
fn a_failure_of_the_users_own_client_is_no_pass() {
    let run = judge(|world| {
        let mut sim = turmoil::Builder::new().build();
        sim.client("mine", async { Err("the ledger is wrong".into()) });
        world.play(&mut sim, |harness| adapter(harness, None))
    });
    let results = run.run().unwrap();
    assert_ne!(results.status(), lockstride::Status::Conforms);
    assert_eq!(results.targets[0].problems[0].message, "the simulation failed: the ledger is wrong");
}

/// The example of `docs/simulators.md`.
#[test]
fn a_host_of_the_users_outlives_the_case() {
    let my_database = std::future::pending;
    let my_adapter = |harness| adapter(harness, None);
    let client = lockstride_turmoil::join(&["orderly-retry"], move |world| {
        let mut sim = world.builder().build();
        sim.host("db", my_database);
        let outcome = world.play(&mut sim, my_adapter);
        assert!(sim.is_host_running("db"));
        outcome
    });
    Run::own("my-service", client).scenario("in-order").assert_conforms();
}
