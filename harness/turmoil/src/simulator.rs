//! turmoil's hosts, sockets and ticks.

use std::cell::Cell;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::time::Duration;

use lockstride_bridge::{Exit, Front, Harness, Mailbox, Network, Process, Simulator};
use lockstride_models::{NodeName, Time};
use turmoil::Sim;
use turmoil::net::{TcpListener, TcpStream};

const FRONT: &str = "lockstride";

pub struct Turmoil<'s, 'a, A> {
    sim: &'s mut Sim<'a>,
    /// The simulation may have run before we joined it.
    began: Duration,
    adapter: Rc<A>,
}

impl<'s, 'a, A> Turmoil<'s, 'a, A> {
    pub fn new(sim: &'s mut Sim<'a>, adapter: A) -> Self {
        Turmoil { began: sim.elapsed(), sim, adapter: Rc::new(adapter) }
    }
}

fn host_name(node: NodeName) -> String {
    format!("{FRONT}-{node}")
}

impl<A: Fn(Harness) -> F + 'static, F: Future<Output = Exit> + 'static> Simulator for Turmoil<'_, '_, A> {
    const NAME: &'static str = "turmoil";

    fn add_front(&mut self, front: Front) -> Result<Ipv4Addr, String> {
        let IpAddr::V4(address) = self.sim.lookup(FRONT) else {
            return Err("the simulation must use IPv4, as the servers' addresses do".into());
        };
        let front = Cell::new(Some(front));
        self.sim.host(FRONT, move || {
            let front = front.take();
            async move {
                front.ok_or("the host `lockstride` cannot be bounced")?.serve::<Listener>().await;
                Ok(())
            }
        });
        Ok(address)
    }

    fn add_client(&mut self, node: NodeName, process: Process) {
        let adapter = self.adapter.clone();
        self.sim.host(host_name(node), move || {
            let (process, adapter) = (process.clone(), adapter.clone());
            async move {
                process.run(&*adapter).await;
                Ok(())
            }
        });
        // Latency and faults are the engine's.
        self.sim.set_link_latency(FRONT, host_name(node), Duration::ZERO);
        self.sim.set_link_fail_rate(FRONT, host_name(node), 0.0);
    }

    fn kill(&mut self, node: NodeName) {
        self.sim.crash(host_name(node));
    }

    fn restart(&mut self, node: NodeName) {
        self.sim.bounce(host_name(node));
    }

    fn set_paused(&mut self, _: NodeName, _: bool) -> bool {
        false
    }

    fn advance(&mut self, deadline: Time, mailbox: &Mailbox) -> Result<Time, String> {
        loop {
            let now = Time::from(self.sim.elapsed() - self.began);
            if now >= deadline || mailbox.has_mail() {
                return Ok(now);
            }
            self.sim.step().map_err(|error| format!("the simulation failed: {error}"))?;
        }
    }
}

struct Listener(TcpListener);

impl Network for Listener {
    type Stream = TcpStream;

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        tokio::task::spawn_local(task);
    }

    async fn bind(port: u16) -> io::Result<Listener> {
        TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await.map(Listener)
    }

    async fn accept(&self) -> io::Result<TcpStream> {
        Ok(self.0.accept().await?.0)
    }
}
