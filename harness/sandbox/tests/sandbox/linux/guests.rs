//! Guests written in Rust.

use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

pub fn run(name: &str) {
    match name {
        "tokio" => tokio::runtime::Builder::new_multi_thread()
            .worker_threads(3)
            .enable_all()
            .build()
            .unwrap()
            .block_on(serve()),
        "race" => thread::scope(|scope| (0..8).for_each(|id| drop(scope.spawn(move || print!("{id}"))))),
        "spin" => spin_until_told(),
        "flood" => flood(),
        "futex-ticks" => futex_ticks(),
        "epoll-ticks" => {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(epoll_ticks())
        }
        "wakes" => loop {
            Condvar::new().notify_one();
        },
        _ => panic!("no guest is called {name}"),
    }
}

/// Three clients each send a line a minute to an echo server, and then wait in vain for more.
async fn serve() {
    let start = Instant::now();
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut clients = Vec::new();
    for id in 0..3 {
        clients.push(tokio::spawn(talk(id, TcpStream::connect(server.local_addr().unwrap()).await.unwrap(), start)));
        let (mut reader, mut writer) = server.accept().await.unwrap().0.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut reader, &mut writer).await });
    }
    for client in clients {
        client.await.unwrap();
    }
}

async fn talk(id: u32, socket: TcpStream, start: Instant) {
    let mut lines = BufReader::new(socket).lines();
    for _ in 0..3 {
        sleep(Duration::from_secs(60)).await;
        let line = format!("{id} {}\n", RandomState::new().hash_one(id));
        lines.get_mut().write_all(line.as_bytes()).await.unwrap();
        let echo = lines.next_line().await.unwrap().unwrap();
        println!("echo at {}: {echo}", start.elapsed().as_secs());
    }
    timeout(Duration::from_secs(30), lines.next_line()).await.unwrap_err();
    println!("timeout at {}", start.elapsed().as_secs());
}

/// Mostly waits and wakes in vain, but now and then gives work to a thread or to the supervisor.
fn futex_ticks() {
    static BELL: Condvar = Condvar::new();
    let start = Instant::now();
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    thread::spawn(move || {
        while reader.read(&mut [0]).unwrap() == 1 {
            println!("read at {:?}", start.elapsed());
            drop(BELL.wait(Mutex::new(()).lock().unwrap()));
            println!("woken at {:?}", start.elapsed());
        }
    });
    for tick in 0..1000 {
        thread::park_timeout(Duration::from_micros(10_000 + tick));
        Condvar::new().notify_one();
        match tick % 100 {
            20 => writer.write_all(b"x").unwrap(),
            50 => BELL.notify_one(),
            80 => println!("tick at {:?}", start.elapsed()),
            _ => {}
        }
    }
}

/// Mostly ticks in vain, but now and then sends itself some lines.
async fn epoll_ticks() {
    let start = Instant::now();
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut writer = TcpStream::connect(server.local_addr().unwrap()).await.unwrap();
    let mut lines = BufReader::new(server.accept().await.unwrap().0).lines();
    tokio::spawn(async move {
        while let Ok(Some(line)) = lines.next_line().await {
            println!("{line} at {:?}", start.elapsed());
        }
    });
    for tick in 0..2000 {
        sleep(Duration::from_millis(10)).await;
        if tick % 100 == 50 {
            writer.write_all(format!("{tick}\n").as_bytes()).await.unwrap();
        }
    }
}

fn spin_until_told() {
    static TOLD: AtomicBool = AtomicBool::new(false);
    thread::spawn(|| TOLD.store(true, Ordering::Relaxed));
    while !TOLD.load(Ordering::Relaxed) {
        std::hint::spin_loop();
    }
}

/// Writes 16 MB to the port that stdin names, and says when that was done.
fn flood() {
    let start = Instant::now();
    let port: u16 = std::io::stdin().lines().next().unwrap().unwrap().parse().unwrap();
    let mut socket = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert_eq!(socket.write(&vec![7; 16 << 20]).unwrap(), 16 << 20);
    println!("{}", start.elapsed().as_secs());
}
