//! madsim's nodes, sockets and clock.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use lockstride_bridge::{Exit, Front, Harness, Mailbox, Network, Process, Simulator};
use lockstride_models::{NodeName, Time};
use madsim::net::ipvs::{Scheduler, ServiceAddr};
use madsim::net::{NetSim, TcpListener, TcpStream};
use madsim::runtime::Runtime;
use madsim::task::NodeId;

const FRONT: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
/// What clients dial. No node has this address: madsim's virtual server passes connections on to the front.
const SERVERS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 2);
const FIRST_CLIENT: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 1);

pub struct Madsim<A> {
    runtime: Runtime,
    began: Instant,
    adapter: Arc<A>,
    front: Option<NodeId>,
    clients: BTreeMap<NodeName, NodeId>,
}

impl<A> Madsim<A> {
    pub fn new(seed: u64, adapter: Arc<A>) -> Self {
        let mut config = madsim::Config::default();
        // Latency and faults are the engine's.
        config.net.send_latency = Duration::ZERO..Duration::from_nanos(1);
        let runtime = Runtime::with_seed_and_config(seed, config);
        let began = runtime.block_on(async { Instant::now() });
        Madsim { runtime, began, adapter, front: None, clients: BTreeMap::new() }
    }

    /// The wall clock, which madsim draws from the seed.
    pub fn epoch_millis(&self) -> i64 {
        self.runtime.block_on(async { SystemTime::UNIX_EPOCH.elapsed() }).unwrap_or_default().as_millis() as i64
    }
}

impl<A> Drop for Madsim<A> {
    /// Tasks and their runtime hold each other, and those of a killed node are dropped only when they next run.
    fn drop(&mut self) {
        self.front.into_iter().for_each(|front| self.runtime.handle().kill(front));
        lockstride_engine::contain(|| self.runtime.block_on(async {})).ok();
    }
}

impl<A: Fn(Harness) -> F + Send + Sync + 'static, F: Future<Output = Exit> + 'static> Simulator for Madsim<A> {
    const NAME: &'static str = "madsim";

    fn add_front(&mut self, front: Front) -> Result<Ipv4Addr, String> {
        let node = self.runtime.create_node().name("lockstride").ip(FRONT.into()).build();
        node.spawn(front.serve::<Listener>());
        self.front = Some(node.id());
        Ok(SERVERS)
    }

    fn add_client(&mut self, node: NodeName, process: Process) {
        let address = Ipv4Addr::from_bits(FIRST_CLIENT.to_bits() + self.clients.len() as u32);
        let adapter = self.adapter.clone();
        let init = move || {
            let adapter = adapter.clone();
            process.clone().run(move |harness| adapter(harness))
        };
        let built = self.runtime.create_node().name(node.as_str()).ip(address.into()).init(init).build();
        self.clients.insert(node, built.id());
    }

    fn kill(&mut self, node: NodeName) {
        // madsim would drop a paused node's tasks here, outside the runtime.
        self.set_paused(node, false);
        self.runtime.handle().kill(self.clients[&node]);
    }

    fn restart(&mut self, node: NodeName) {
        self.runtime.handle().restart(self.clients[&node]);
    }

    fn set_paused(&mut self, node: NodeName, paused: bool) -> bool {
        let (handle, id) = (self.runtime.handle(), self.clients[&node]);
        if paused {
            handle.pause(id)
        } else {
            handle.resume(id)
        }
        true
    }

    fn advance(&mut self, deadline: Time, mailbox: &Mailbox) -> Result<Time, String> {
        Ok(self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = mailbox.filled() => {}
                () = madsim::time::sleep_until(self.began + deadline.into()) => {}
            }
            self.began.elapsed().into()
        }))
    }
}

/// madsim keeps a port bound while any connection from it is open, so a refusal has to come from its virtual server.
struct Listener {
    inner: TcpListener,
    net: Arc<NetSim>,
    service: ServiceAddr,
}

impl Network for Listener {
    type Stream = TcpStream;

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        madsim::task::spawn(task);
    }

    async fn bind(port: u16) -> io::Result<Listener> {
        let inner = TcpListener::bind(SocketAddr::from((FRONT, 0))).await?;
        let (net, service) = (NetSim::current(), ServiceAddr::Tcp(format!("{SERVERS}:{port}")));
        net.global_ipvs().add_service(service.clone(), Scheduler::RoundRobin);
        net.global_ipvs().add_server(service.clone(), &inner.local_addr()?.to_string());
        Ok(Listener { inner, net, service })
    }

    async fn accept(&self) -> io::Result<TcpStream> {
        Ok(self.inner.accept().await?.0)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.net.global_ipvs().del_service(self.service.clone());
    }
}
